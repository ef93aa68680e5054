/* Waits for a heap of some process to pass a size, or a share of its limit. */
#pragma once

#include <signal.h>

#include "heap/copy.h"
#include "proc/status.h"

/* One of the two is 0. */
struct threshold {
    uint64_t bytes;
    double share;
};

/* "90%", "200M", "1.5GiB" */
bool threshold_parse(const char *text, struct threshold *threshold);

struct watch {
    struct threshold threshold;
    struct php_finder *finder;
    /* Appends the processes to look at. Returns false if there will be no more. */
    bool (*list)(void *context, pid_list *pids);
    void *context;
    bool needs_php_now; /* or it fails, rather than wait for PHP to start */
    const volatile sig_atomic_t *is_cancelled;

    /* The heap that has come nearest to the threshold. */
    struct php_usage nearest;
    double nearness; /* 1 at the threshold */

    ARRAY(struct watched_process) processes;
    ARRAY(struct watched_heap) heaps;
    int64_t next_scan_ns, scan_gap_ns;
    struct error refusal;
    bool has_warned_of_no_limit;
};

/*
 * Gives a heap that has passed the threshold, or -EINTR, or -ESRCH once all have ended. Meanwhile
 * it gets `copy` ready for the largest.
 */
int watch_wait(struct watch *watch, struct heap_copy *copy, struct heap_place *place,
               struct error *error);
void watch_free(struct watch *watch);
