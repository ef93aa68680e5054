/* Reading PHP's hash tables, such as that of its functions, from a live process. */
#pragma once

#include "php/runtime.h"

/* A copy of a hash table's buckets. Its chains lead through entries that each request frees. */
struct php_table {
    char *buckets; /* the caller frees them */
    size_t count;
};

/* The layout must have bucket_hash. Empty if it cannot be read. */
struct php_table php_table_copy(const struct php_process *process, uint64_t address);
/* What the entry of that name points to, or 0. */
uint64_t php_table_look_up(const struct php_process *process, const struct php_table *table,
                           const char *name);
/* The run-time address of a struct of `struct engine`: in a ZTS process, that of some thread. */
uint64_t php_any_globals(const struct php_process *process, uint64_t global);
