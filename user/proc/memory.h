/* Reading another process's memory, without stopping it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Reads all `size` bytes or returns a negative errno. */
int proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size);
/* The 64 bits at `address`, or 0 if they cannot be read. */
uint64_t proc_read_word(pid_t pid, uint64_t address);
