/* The blocks that PHP's allocator has handed out, with their true sizes. */
#pragma once

#include "heap/copy.h"

/* A block's owner is one of these, or the node of the graph that it counts for. */
#define NO_OWNER 0
#define FREE_BLOCK UINT32_MAX

struct block {
    uint64_t address, size;
    uint32_t *owner; /* NULL if there is no such block */
};

/* The run of equal blocks that a page is in. */
struct run {
    uint32_t size, first_block; /* the size is 0 in a free page */
    uint16_t first_page, count;
};

struct blocks {
    struct heap_copy *copy;
    struct run *runs; /* by page */
    uint32_t *owners;
    size_t count;
};

int blocks_index(struct blocks *blocks, struct heap_copy *copy, struct error *error);
void blocks_free(struct blocks *blocks);
/* Visits those that are in use and have no owner. */
void blocks_visit_unowned(struct blocks *blocks, void (*visit)(void *context, struct block block),
                          void *context);

/* The block that `address` is in, which may be free. */
static inline struct block block_at(const struct blocks *blocks, uint64_t address)
{
    const struct region *region = heap_region(blocks->copy, address);
    if (!region)
        return (struct block){0};
    if (!region->is_chunk)
        return (struct block){region->address, region->size, &blocks->owners[region->first]};
    uint32_t offset = address % CHUNK_BYTES;
    const struct run *run = &blocks->runs[region->first + offset / HEAP_PAGE_BYTES];
    uint32_t start = run->first_page * HEAP_PAGE_BYTES;
    uint32_t index = run->size ? (offset - start) / run->size : 0;
    if (index >= run->count)
        return (struct block){0};
    return (struct block){region->address + start + (uint64_t)index * run->size, run->size,
                          &blocks->owners[run->first_block + index]};
}
