/* Any number of requests, summed up in bounded memory: by endpoint, the notable, and N+1. */
#pragma once

#include "analysis/activities.h"
#include "analysis/durations.h"
#include "base/hash.h"

#define MAX_TRAFFIC_ENDPOINTS 2000
#define MAX_FAILURE_KINDS 1000
#define MAX_REPEATS 5000
/* A request that makes one call from one line more often than this repeats it. */
#define REPEATED_PAST 5

struct endpoint_totals {
    UT_hash_handle hh;
    char *name;
    struct durations durations;
    uint64_t failures, queries;
    uint64_t approximate, unfinished, lacking_calls; /* requests */
    int64_t total_ns, cpu_ns, blocked_ns, runnable_ns;
    uint64_t peak_bytes;
    uint64_t answered_early; /* by fastcgi_finish_request() */
    int64_t client_ns;       /* the whole duration, for a request that was not */
};

struct notable {
    struct request_record request; /* without its symbols and events */
    char *name, *cause;
};

/* Failed requests of one endpoint, status and error. */
struct failure_kind {
    UT_hash_handle hh;
    char *key;
    uint64_t count;
    struct notable latest;
};

struct repeat {
    UT_hash_handle hh;
    char *call;         /* with its place */
    size_t marker_size; /* at the start of that */
    char *endpoint;     /* of the request that made the most */
    uint64_t requests, calls;
    uint32_t most; /* in one request */
    int64_t ns;
    bool is_at_least;
};

/* Set `rows` in a zeroed one. */
struct traffic {
    size_t rows; /* of the slowest to keep */
    uint64_t requests, failures, approximate, unfinished, lacking_calls;
    uint64_t dropped_events, with_dropped_events;
    uint64_t unlisted_repeats, in_other_endpoints; /* past the limits above */
    int64_t first_epoch_ns, last_epoch_ns;
    struct endpoint_totals *endpoints;
    ARRAY(struct notable) slowest; /* slowest first */
    struct failure_kind *failure_kinds;
    struct repeat *repeats;
};

/* The request must be the one that was measured last. */
void traffic_add(struct traffic *traffic, struct activities *activities,
                 const struct request_record *request);
/* Endpoints and repeats by falling time in all, and kinds of failure by falling count. */
void traffic_sort(struct traffic *traffic);
void traffic_free(struct traffic *traffic);
