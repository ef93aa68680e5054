/* Reading another process's memory, without stopping it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Reads up to the first page that is not there. Returns the size, or a negative errno. */
ssize_t proc_read_some(pid_t pid, uint64_t address, void *out, size_t size);
/* Reads all `size` bytes or returns a negative errno. */
int proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size);
/* The number of up to 8 bytes at `address`, or 0 if it cannot be read. */
uint64_t proc_read_number(pid_t pid, uint64_t address, size_t size);
#define proc_read_word(pid, address) proc_read_number(pid, address, 8)

struct proc_span {
    uint64_t address;
    size_t size;
};

/* Reads many spans into `out`, end to end. Returns how many could not be read, and are zeros. */
size_t proc_read_spans(pid_t pid, const struct proc_span *spans, size_t count, void *out);
