/* Copies of requests that outlast the generation of symbols which they came in. */
#pragma once

#include "request/record.h"
#include "symbol/copy.h"

/* Once a request's stacks have added this much to a store, its further events are dropped. */
#define MAX_REQUEST_SYMBOL_BYTES (4U << 20)

struct request_store {
    struct symbols *symbols;
    struct symbol_copier *copier; /* from `generation` */
    uint32_t generation;
};

struct request_store request_store_new(void);
/* Leaves it zeroed. */
void request_store_free(struct request_store *store);
/* The copy has the store's ids. Its events are the caller's to free. */
struct request_record request_store_copy(struct request_store *store,
                                         const struct request_record *request);
/* The same request with its events counted as dropped. */
struct request_record request_without_detail(const struct request_record *request);
