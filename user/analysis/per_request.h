/* Two profiles compared by what a request costs, and by how many calls it makes. */
#pragma once

#include "analysis/comparison.h"
#include "base/error.h"
#include "symbol/markers.h"

/* Where requests are cut, a smaller change in calls a request is taken to come from that. */
#define NOISE_OF_CUT_REQUESTS 0.01

struct endpoint_requests {
    const char *name; /* "" stands for all, where they were not counted apart */
    int64_t before, after;
};

/* A marker whose count a request differs. */
struct call_change {
    const struct endpoint_requests *endpoint;
    const char *name; /* the marker's, in its brackets */
    struct values calls;
};

struct per_request {
    bool is_by_endpoint;
    struct intern_table names;
    ARRAY(struct endpoint_requests) endpoints; /* one that a side lacks is not compared */
    struct profile *before, *after;            /* weighed to the same mix of endpoints */
    bool counts_calls;
    bool has_cut_requests;
    bool lacks_calls;                /* some may have been missed */
    ARRAY(struct call_change) calls; /* by falling size of the change */
};

/*
 * Both profiles must count requests, and outlive the result. Fills `comparison` with the weighed
 * ones. per_request_free() the result even if this fails.
 */
int per_request_compare(struct per_request *result, const struct profile *before,
                        const struct profile *after, struct comparison *comparison,
                        struct error *error);
void per_request_free(struct per_request *result);

/* Whether the requests at the edges of its run are in it only in part. */
bool profile_has_cut_requests(const struct profile *profile);

static inline bool endpoint_is_compared(const struct endpoint_requests *endpoint)
{
    return endpoint->before && endpoint->after;
}
