/* N+1: calls to a server that a request makes again and again, in one shape and from one line. */
#pragma once

#include "analysis/traffic.h"
#include "profile/profile.h"

struct repetition {
    int64_t ns;   /* of all such calls that take a hundredth of the time or more */
    size_t sites; /* how many those are */
    /* Of the costliest. The caller frees the texts, which are NULL if there is none. */
    char *call;   /* with its place */
    char *marker; /* as frames have it */
    int64_t costliest_ns;
    double calls_per_request;
    bool is_at_least;
};

/* Exact: it counts the calls of each request that repeats them. */
struct repetition repetition_in_traffic(const struct traffic *traffic, int64_t total_ns);
/* Those that the mean request repeats: of each endpoint, if requests are counted by endpoint. */
struct repetition repetition_in_profile(const struct profile *profile);
void repetition_free(struct repetition *repetition);
