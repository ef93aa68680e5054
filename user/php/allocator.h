/* Zend's allocator as seen from outside: where a heap is, and what it says of itself. */
#pragma once

#include "php/runtime.h"

/* What memory_get_usage() and memory_get_peak_usage() give, without and with `true`. */
struct php_usage {
    uint64_t size, peak, real_size, real_peak;
    uint64_t limit; /* on real_size; 0 if there is none */
};

/* Run-time addresses. They hold for as long as the thread lives. */
struct php_heap {
    uint64_t address;    /* of the zend_mm_heap, which lies in `main_chunk` */
    uint64_t main_chunk; /* the first in the ring of chunks */
    /* Of the heap's fields, which patch releases move. */
    uint64_t free_slots, real_size, huge_list;
};

/*
 * `cache` is a ZTS thread's (see threads.h), and else 0. Returns -ENODEV with USE_ZEND_ALLOC=0,
 * -ENOTSUP if this build's heap cannot be found, -EAGAIN before PHP has one, -EACCES or -ESRCH.
 */
int php_heap_find(const struct php_process *process, uint64_t cache, struct php_heap *heap,
                  struct error *error);
/* False once the heap has gone. */
bool php_heap_usage(pid_t pid, const struct php_heap *heap, struct php_usage *usage);
/* The same of two of them, given only the heap's address. */
bool php_heap_size(pid_t pid, uint64_t heap, uint64_t *size, uint64_t *peak);
/*
 * Of the whole process, with the errors of php_heap_find(). Each thread of a ZTS process has a heap
 * and a limit of its own, and these are added up.
 */
int php_process_usage(const struct php_process *process, struct php_usage *usage,
                      struct error *error);
