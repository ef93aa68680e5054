#pragma once

#include "php/runtime.h"
#include "proc/maps.h"

/* Fills in process->opcache and has_jit, or leaves them zero. */
void php_find_opcache(const struct proc_maps *maps, struct php_process *process);

struct opcache_usage {
    struct {
        uint64_t hits, misses, blacklist_misses;
        uint64_t memory_restarts, key_restarts, manual_restarts;
        uint64_t table, entries;
        uint32_t keys, max_keys, scripts;
    } counts;     /* the start of zend_accel_shared_globals, which is the same in every version */
    bool is_full; /* so it takes no more files */
};

/* False if it cannot be read, or makes no sense. */
bool php_read_opcache_usage(pid_t pid, const struct opcache *opcache, struct opcache_usage *usage);
/* 1 if the JIT has compiled anything, 0 if not, or a negative errno. */
int php_jit_has_code(pid_t pid, const struct opcache *opcache);
