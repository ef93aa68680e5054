/* A request's method and path as one of a bounded number of endpoints: "GET /orders/{id}". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define OTHER_ENDPOINTS "[other endpoints]"

struct endpoints;

/* In a route, "{name}" stands for one segment, and "*" at the end for the rest of the path. */
struct endpoints *endpoints_new(const char *const *routes, size_t route_count, size_t limit,
                                const char *filter);
void endpoints_free(struct endpoints *endpoints);

/*
 * With no `method`, `path` is a whole request line. Returns NULL if the filter leaves the endpoint
 * out, else a name that lasts until the next call.
 */
const char *endpoints_name(struct endpoints *endpoints, const char *method, const char *path);
/* Starts again if the limit was reached, so that junk cannot take up every place for good. */
void endpoints_make_room(struct endpoints *endpoints);
