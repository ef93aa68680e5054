/* Requests kept in one store for a page or a trace, within bounded memory. */
#pragma once

#include "request/store.h"

struct collection_limits {
    size_t requests, events, symbol_bytes;
};
#define COLLECTION_LIMITS                                                                          \
    ((struct collection_limits){.requests = 100000, .events = 3000000, .symbol_bytes = 64U << 20})

/* Past a limit the fastest requests that did not fail lose their events, or else their place. */
struct request_collection {
    struct collection_limits limits;
    struct request_store store;
    ARRAY(struct request_record) requests;
    size_t events;
    uint64_t left_out, stripped; /* requests; some of those that lost their events may have gone */
};

struct request_collection request_collection_new(struct collection_limits limits);
void request_collection_free(struct request_collection *collection);
void request_collection_add(struct request_collection *collection,
                            const struct request_record *request);
/* Puts the requests in the order of their starts. */
void request_collection_sort(struct request_collection *collection);
