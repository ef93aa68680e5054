/* --slower-than: holds each request's samples until it is known how long the request takes. */
#pragma once

#include "session/observation.h"

#define SLOWEST_LISTED 10
#define MAX_HELD 131072

struct slow_request {
    int64_t ns;
    pid_t pid;
    bool finished;
    char *endpoint;
};

struct slow_counts {
    uint64_t requests; /* that were slow */
    uint64_t ticks_left_out, ticks_lost, waits_lost;
};

struct slow;

/* `*profile` is the one that observations refer to at any time. */
struct slow *slow_new(int64_t threshold_ns, struct profile *const *profile,
                      observation_handler *deliver, void *context);
void slow_free(struct slow *slow);

void slow_request_start(struct slow *slow, pid_t tid, int64_t time);
void slow_request_end(struct slow *slow, pid_t tid, int64_t time);
void slow_observe(struct slow *slow, const struct observation *observation);
void slow_forget_thread(struct slow *slow, pid_t tid);
/* Releases the requests that have run long enough by `now`; if `last`, settles the others too. */
void slow_flush(struct slow *slow, int64_t now, bool last);
void slow_move(struct slow *slow, struct symbol_copier *copier);

struct slow_counts slow_counts(const struct slow *slow);
/* Slowest first. */
const struct slow_request *slow_slowest(const struct slow *slow, size_t *count);
