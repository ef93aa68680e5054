/* The kernel's function names, from a file in the form of /proc/kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

struct kernel_symbol {
    uint64_t address;
    uint32_t name;  /* an offset in `names` */
    uint32_t owner; /* 0 for the kernel itself, else a hash of the module's name */
};

struct kernel_symbols {
    ARRAY(struct kernel_symbol) functions; /* in address order; empty if addresses are hidden */
    struct buffer names;
};

void kernel_symbols_read(struct kernel_symbols *symbols, const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols);
/* NULL unless the address lies between two functions of the kernel, or two of one module. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);
/* Whether this function carries a tracepoint to a BPF program such as ours. */
bool kernel_function_is_tracing(const char *name);
