#include "heap/blocks.h"

#include "base/alloc.h"
#include "heap/graph.h"

/* From Zend/zend_alloc.c and zend_alloc_sizes.h; offsets/probe.c asserts them. */
#define CHUNK_PAGES 512
#define IS_SMALL_RUN 0x80000000U
#define IS_LARGE_RUN 0x40000000U
#define BIN_MASK 0x1fU
#define PAGES_MASK 0x3ffU
#define BINS 30

static const uint16_t bin_sizes[BINS] = {8,   16,  24,  32,   40,   48,   56,   64,   80,   96,
                                         112, 128, 160, 192,  224,  256,  320,  384,  448,  512,
                                         640, 768, 896, 1024, 1280, 1536, 1792, 2048, 2560, 3072};
static const uint8_t bin_pages[BINS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                        1, 5, 3, 1, 1, 5, 3, 2, 2, 5, 3, 7, 4, 5, 3};

/* The end of a chunk's header. */
struct page_maps {
    uint8_t is_used[CHUNK_PAGES / 8];
    uint32_t info[CHUNK_PAGES];
};

/*
 * Patch releases change the size of the heap's header, which comes before the maps. They are known
 * by their first page, which is a used run of one page. Returns 0 if they are not found.
 */
static size_t find_page_maps(const struct region *chunk)
{
    for (size_t at = sizeof(uint64_t) * BINS; at + sizeof(struct page_maps) <= HEAP_PAGE_BYTES;
         at += 8) {
        const struct page_maps *maps = (const void *)(chunk->bytes + at);
        if (maps->is_used[0] & 1 && maps->info[0] == (IS_LARGE_RUN | 1))
            return at;
    }
    return 0;
}

static void index_chunk(struct blocks *blocks, const struct page_maps *maps, struct run *runs)
{
    for (uint32_t page = 1, pages; page < CHUNK_PAGES; page += pages) {
        uint32_t info = maps->info[page], bin = info & BIN_MASK, size = 0;
        pages = 1;
        if (!(maps->is_used[page / 8] >> page % 8 & 1))
            continue;
        if (info & IS_SMALL_RUN && bin < BINS) {
            pages = bin_pages[bin];
            size = bin_sizes[bin];
        } else if (info & IS_LARGE_RUN && info & PAGES_MASK) {
            pages = info & PAGES_MASK;
            size = pages * HEAP_PAGE_BYTES;
        }
        if (!size || page + pages > CHUNK_PAGES)
            continue;
        struct run run = {size, blocks->count, page, pages * HEAP_PAGE_BYTES / size};
        for (uint32_t i = 0; i < pages; i++)
            runs[page + i] = run;
        blocks->count += run.count;
    }
}

/* NULL unless a block of that bin starts there. */
static uint32_t *slot_of_bin(const struct blocks *blocks, uint64_t address, size_t bin)
{
    struct block block = block_at(blocks, address);
    return block.address == address && block.size == bin_sizes[bin] ? block.owner : NULL;
}

static void mark_free_blocks(struct blocks *blocks)
{
    uint64_t lists = blocks->copy->place.heap.free_slots;
    for (size_t bin = 0; bin < BINS; bin++) {
        for (uint64_t link = lists + 8 * bin;;) {
            link = heap_number(blocks->copy, link, 8);
            uint32_t *owner = slot_of_bin(blocks, link, bin);
            if (!owner || *owner == FREE_BLOCK)
                break;
            *owner = FREE_BLOCK;
        }
    }
}

int blocks_index(struct blocks *blocks, struct heap_copy *copy, struct error *error)
{
    *blocks = (struct blocks){.copy = copy};
    size_t maps_at = find_page_maps(heap_region(copy, copy->place.heap.main_chunk)), pages = 0;
    if (!maps_at)
        return FAIL(error, ENOTSUP, "the heap of process %d is damaged, or not of a known form",
                    copy->place.pid);
    ARRAY_FOR_EACH (region, copy->regions)
        pages += region->is_chunk ? CHUNK_PAGES : 0;
    blocks->runs = xcalloc(pages, sizeof(struct run));
    pages = 0;
    ARRAY_FOR_EACH (region, copy->regions) {
        region->first = region->is_chunk ? pages : blocks->count++;
        if (region->is_chunk) {
            index_chunk(blocks, (const void *)(region->bytes + maps_at), blocks->runs + pages);
            pages += CHUNK_PAGES;
        }
    }
    blocks->owners = graph_new_table(blocks->count + 1, sizeof(uint32_t));
    mark_free_blocks(blocks);
    return 0;
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->runs);
    free(blocks->owners);
    *blocks = (struct blocks){0};
}

void blocks_visit_unowned(struct blocks *blocks, void (*visit)(void *context, struct block block),
                          void *context)
{
    ARRAY_FOR_EACH (region, blocks->copy->regions) {
        if (!region->is_chunk && blocks->owners[region->first] == NO_OWNER)
            visit(context, block_at(blocks, region->address));
        for (uint64_t page = 0; region->is_chunk && page < CHUNK_PAGES; page++) {
            const struct run *run = &blocks->runs[region->first + page];
            uint64_t start = region->address + page * HEAP_PAGE_BYTES;
            for (uint64_t i = 0; run->first_page == page && i < run->count; i++)
                if (blocks->owners[run->first_block + i] == NO_OWNER)
                    visit(context, block_at(blocks, start + i * run->size));
        }
    }
}
