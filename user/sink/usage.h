/* Reads the memory of a session's processes from outside, with no probe. */
#pragma once

#include "profile/usage.h"
#include "target/tracker.h"

/* False if it is not PHP, or has ended. */
bool usage_read(struct tracker *tracker, pid_t pid, struct usage *usage);
/* Replaces the contents of the list with each process that runs scripts, the largest first. */
void usage_read_all(struct tracker *tracker, usage_list *list);

#define USAGE_CACHE_ENTRIES 1024

/* A zeroed one is empty. */
struct usage_cache {
    struct cached_usage {
        struct usage usage;
        pid_t pid;
        int64_t read_ns;
        bool is_known;
    } entries[USAGE_CACHE_ENTRIES];
};

/* As it was at `since_ns` or later; NULL if it has ended. It lasts until the next call. */
const struct usage *usage_since(struct usage_cache *cache, struct tracker *tracker, pid_t pid,
                                int64_t since_ns);
