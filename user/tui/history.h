/* The recent past of a run, in memory that does not grow with the run's length. */
#pragma once

#include "profile/profile.h"

#define HISTORY_SLICES 12
/* A slice past this ends early, so very varied stacks shorten the window instead of growing it. */
#define HISTORY_SLICE_SIZE 100000

/* A zeroed one, given `window_ns`, is empty. */
struct history {
    int64_t window_ns;
    struct profile *sum; /* of the slices; its duration_ns is the time that it covers */
    struct profile *slices[HISTORY_SLICES + 1]; /* oldest first */
    size_t slice_count;
};

/* Adds what was sampled in the last `duration_ns`, and drops what has left the window. */
void history_add(struct history *history, const struct profile *latest, int64_t duration_ns);
void history_clear(struct history *history);
