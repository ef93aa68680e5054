/* FPM's scoreboard, the memory in which each worker notes when it took its request. */
#pragma once

#include <sys/types.h>

#include "php/layout.h"
#include "proc/maps.h"

/* A copy of the last scoreboard that was searched, which the next worker mostly shares. */
struct php_scoreboard {
    uint64_t inode;
    size_t size;
    char *copy;
};

/* By CLOCK_MONOTONIC; 0 if it is not found. `own_pid` is the PID in the worker's namespace. */
int64_t php_scoreboard_accepted_ns(struct php_scoreboard *scoreboard, pid_t pid, pid_t own_pid,
                                   const struct php_layout *layout);
void php_scoreboard_free(struct php_scoreboard *scoreboard);

/* Where a pool's slots lie in each of its workers. There is one for each of pm.max_children. */
struct pool_slots {
    uint64_t address;
    uint32_t count; /* 0: not found */
};

/* `maps` are those of `pid`, a worker of the pool of that name. */
struct pool_slots php_scoreboard_find_slots(pid_t pid, const struct proc_maps *maps,
                                            const char *pool, const struct php_layout *layout);
/* How many workers are in a request, or a negative errno. */
int php_scoreboard_count_busy(pid_t pid, struct pool_slots slots, const struct php_layout *layout);
