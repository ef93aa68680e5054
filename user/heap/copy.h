/* A copy of one PHP heap, read by the addresses that it has in its process. */
#pragma once

#include <string.h>

#include "base/array.h"
#include "base/intern.h"
#include "bpf/allocator.h"
#include "heap/place.h"

#define MAX_COPY_BYTES (UINT64_C(16) << 30)
#define RECENT_REGIONS 1024

/* A chunk, or a huge block. Both start at a multiple of CHUNK_BYTES. */
struct region {
    uint64_t address, size;
    uint8_t *bytes;
    bool is_chunk;
    uint32_t first; /* for blocks.c: a chunk's first page, or a huge block's number */
};

struct heap_copy {
    struct heap_place place;
    ARRAY(struct region) regions; /* by address */
    struct region *recent[RECENT_REGIONS];
    uint8_t *room;
    uint64_t room_size, size;
    uint64_t unreadable_bytes; /* which the process gave back while they were copied */
    /* Classes and code may lie outside the heap. Such a page is read when it is first needed. */
    struct intern_table pages;
    uint32_t last_page;
    bool has_lost_process, is_torn;
    void (*progress)(const char *step, uint64_t done, uint64_t total); /* may be NULL */
};

/* Lists the regions, and returns their size. It may be called again, to start afresh. */
uint64_t heap_copy_survey(struct heap_copy *copy, const struct heap_place *place);
/* Gets the memory for a copy ahead of time, which makes the copy itself quicker. */
int heap_copy_reserve(struct heap_copy *copy, uint64_t size, struct error *error);
/* Surveys and copies. With `shows_progress` it may write to the terminal, and so block. */
int heap_copy_take(struct heap_copy *copy, const struct heap_place *place, bool shows_progress,
                   struct error *error);
/* How many bytes of the copy lie in pages that now differ in the process. */
uint64_t heap_copy_compare(struct heap_copy *copy);
void heap_copy_free(struct heap_copy *copy);

struct region *heap_search_region(struct heap_copy *copy, uint64_t address);
/* Gives zeros for what cannot be read. */
void heap_read(struct heap_copy *copy, uint64_t address, void *out, size_t size);
bool heap_can_read(struct heap_copy *copy, uint64_t address);
/* Reads these pages now, as they may change or go. */
void heap_touch(struct heap_copy *copy, uint64_t address, uint64_t size);

static inline struct region *heap_region(struct heap_copy *copy, uint64_t address)
{
    struct region *region = copy->recent[address / CHUNK_BYTES % RECENT_REGIONS];
    return region && address - region->address < region->size ? region
                                                              : heap_search_region(copy, address);
}

static inline uint64_t heap_number(struct heap_copy *copy, uint64_t address, size_t size)
{
    uint64_t number = 0;
    const struct region *region = heap_region(copy, address);
    if (region && address - region->address + size <= region->size)
        memcpy(&number, region->bytes + (address - region->address), size);
    else
        heap_read(copy, address, &number, size);
    return number;
}

static inline void heap_progress(const struct heap_copy *copy, const char *step, uint64_t done,
                                 uint64_t total)
{
    if (copy->progress)
        copy->progress(step, done, total);
}
