/* Takes a copy of a heap, and says how far it is of one moment. */
#pragma once

#include "heap/copy.h"

struct capture_options {
    bool pauses;
    bool is_urgent; /* the request may die at any moment, and its process with it */
};

struct capture {
    struct heap_copy copy;
    struct php_usage usage;
    int64_t epoch_ns;
    int64_t paused_ns;   /* 0 without a pause */
    uint64_t torn_bytes; /* at most this much of the copy is of another moment */
};

/* Returns -EAGAIN if no script is running, or if it ended during the copy. */
int capture_take(struct capture *capture, const struct heap_place *place,
                 struct capture_options options, struct error *error);
