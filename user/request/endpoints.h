/* A request's method and path as one of a bounded number of endpoints: "GET /orders/{id}". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "bpf/abi.h"

#define OTHER_ENDPOINTS "[other endpoints]"

struct endpoint_options {
    /* "{name}" is one segment, and a final "*" the rest of the path. "?key&key=*" may follow. */
    ARRAY(const char *) routes;
    const char *filter; /* a shell pattern, or NULL */
    int limit;
    int64_t memory_ns; /* one that is unused for this long gives up its place; 0: never */
};

struct endpoints;

struct endpoints *endpoints_new(const struct endpoint_options *options);
void endpoints_free(struct endpoints *endpoints);

/* Adds the keys that the routes name. */
int endpoints_query_keys(const struct endpoint_options *options, struct query_keys *keys,
                         struct error *error);

/* With no `method`, `path` is a whole request line. The name lasts until the next call. */
const char *endpoints_name(struct endpoints *endpoints, const char *method, const char *path);
/* Whether the filter, if there is one, matches the name with or without its method. */
bool endpoint_matches(const char *filter, const char *name);
/*
 * Whether a request's endpoint has a place, or gets one. So that a scanner cannot take them all,
 * the second half goes only to notable requests and to endpoints that were asked for before.
 */
bool endpoints_admit(struct endpoints *endpoints, const char *name, bool is_notable,
                     int64_t now_ns);
