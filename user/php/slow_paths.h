/* The allocator's static functions, found in any build by the exported ones that branch to them. */
#pragma once

#include "binfile/binfile.h"

/* Link-time addresses, each one that the unwind table lists as a function's; 0 if not found. */
struct php_slow_paths {
    uint64_t pages, huge;            /* zend_mm_alloc_pages() and zend_mm_alloc_huge() */
    uint64_t slots_start, slots_end; /* the caller of the first that makes slots for small blocks */
    uint64_t delayed_error;          /* in releases that finish an opcode before a memory error */
};

struct php_slow_paths php_find_slow_paths(struct binfile *file);
