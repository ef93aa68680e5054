/* Reading another process's memory, without stopping it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Reads all `size` bytes or returns a negative errno. */
int proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size);
