/* FPM's scoreboard, the memory in which each worker notes when it took its request. */
#pragma once

#include <sys/types.h>

#include "php/layout.h"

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
