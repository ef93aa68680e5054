#include "heap/copy.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "proc/memory.h"

#define MAX_REGIONS (MAX_COPY_BYTES / CHUNK_BYTES)
#define MAX_OUTSIDE_PAGES 65536
#define MAX_TABLE_BYTES (16 << 20)
#define GLOBALS_SIZE 4096 /* more than the executor's or the compiler's */
#define PIECE_SIZE (256 << 10)

/* Zend/zend_alloc.c */
struct chunk_start {
    uint64_t heap, next, previous;
};
struct huge_entry {
    uint64_t address, size, next;
};

struct outside_page {
    uint64_t address;
    uint8_t *bytes; /* NULL if it could not be read */
};

static void forget(struct heap_copy *copy)
{
    for (uint32_t i = 0; i < copy->pages.count; i++)
        free(INTERNED(struct outside_page, copy->pages, i)->bytes);
    intern_table_free(&copy->pages);
    memset(copy->recent, 0, sizeof(copy->recent));
    copy->regions.count = copy->last_page = 0;
    copy->size = copy->unreadable_bytes = 0;
    copy->has_lost_process = false;
}

static void list_chunks(struct heap_copy *copy)
{
    uint64_t first = copy->place.heap.main_chunk, address = first;
    struct chunk_start chunk;
    while (copy->regions.count < MAX_REGIONS && address % CHUNK_BYTES == 0 &&
           proc_read_memory(copy->place.pid, address, &chunk, sizeof(chunk)) == 0 &&
           chunk.heap == copy->place.heap.address) {
        ARRAY_PUSH(copy->regions,
                   (struct region){.address = address, .size = CHUNK_BYTES, .is_chunk = true});
        address = chunk.next;
        if (address == first)
            break;
    }
}

static void list_huge_blocks(struct heap_copy *copy)
{
    uint64_t address = proc_read_word(copy->place.pid, copy->place.heap.huge_list);
    struct huge_entry entry;
    for (size_t i = 0; address && i < MAX_REGIONS; i++, address = entry.next) {
        if (proc_read_memory(copy->place.pid, address, &entry, sizeof(entry)) < 0 ||
            entry.address % CHUNK_BYTES || entry.size % HEAP_PAGE_BYTES || !entry.size ||
            (entry.address | entry.size) >> 56)
            break;
        ARRAY_PUSH(copy->regions, (struct region){.address = entry.address, .size = entry.size});
    }
}

static int by_address(const void *a, const void *b)
{
    const struct region *one = a, *other = b;
    return ORDER(one->address, other->address) ?: other->is_chunk - one->is_chunk;
}

uint64_t heap_copy_survey(struct heap_copy *copy, const struct heap_place *place)
{
    forget(copy);
    copy->place = *place;
    copy->pages = intern_table_of_records(sizeof(struct outside_page), sizeof(uint64_t));
    uint64_t end = 0;
    list_chunks(copy);
    list_huge_blocks(copy);
    ARRAY_SORT(copy->regions, by_address);
    size_t kept = 0;
    ARRAY_FOR_EACH (region, copy->regions) {
        if (region->address < end)
            continue;
        end = region->address + region->size;
        copy->size += region->size;
        copy->regions.items[kept++] = *region;
    }
    copy->regions.count = kept;
    return copy->size;
}

static uint64_t available_memory(void)
{
    struct buffer text = {0};
    buffer_read_file(&text, "/proc/meminfo", 1 << 16);
    const char *line = strstr(buffer_text(&text), "MemAvailable:");
    uint64_t bytes = line ? strtoull(strchr(line, ':') + 1, NULL, 10) << 10 : UINT64_MAX;
    buffer_free(&text);
    return bytes;
}

/* What is there already stays, with its pages. */
static int make_room(struct heap_copy *copy, uint64_t size, struct error *error)
{
    if (size <= copy->room_size)
        return 0;
    if (size > MAX_COPY_BYTES)
        return FAIL(error, EFBIG, "the heap takes %" PRIu64 " MiB, and the limit is %" PRIu64,
                    size >> 20, MAX_COPY_BYTES >> 20);
    /* Running out of memory here could make the kernel kill PHP. */
    uint64_t available = available_memory();
    if (2 * size - copy->room_size > available)
        return FAIL(error, ENOMEM,
                    "reading a heap of %" PRIu64 " MiB can take twice that, and this host has "
                    "%" PRIu64 " MiB available; free some, or catch it earlier with --at",
                    size >> 20, available >> 20);
    void *room = copy->room
                     ? mremap(copy->room, copy->room_size, size, MREMAP_MAYMOVE)
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return FAIL(error, ENOMEM, "no memory for a copy of %" PRIu64 " MiB; raise ulimit -v",
                    size >> 20);
    madvise(room, size, MADV_HUGEPAGE);
    madvise(room, size, MADV_DONTDUMP);
    copy->room = room;
    copy->room_size = size;
    return 0;
}

int heap_copy_reserve(struct heap_copy *copy, uint64_t size, struct error *error)
{
    uint64_t had = copy->room_size;
    int status = make_room(copy, size, error);
    for (uint64_t at = had; at < copy->room_size; at += HEAP_PAGE_BYTES)
        copy->room[at] = 0;
    return status;
}

static void touch_table(struct heap_copy *copy, uint64_t pointer)
{
    const struct php_layout *layout = copy->place.layout;
    uint64_t table = heap_number(copy, pointer, 8);
    uint64_t size = heap_number(copy, table + layout->array_used, 4) * layout->bucket_size;
    heap_touch(copy, heap_number(copy, table + layout->array_data, 8), MIN(size, MAX_TABLE_BYTES));
}

/* The roots that lie outside the heap, and that change as PHP runs. */
static void touch_roots(struct heap_copy *copy)
{
    const struct heap_place *place = &copy->place;
    const struct php_layout *layout = place->layout;
    heap_touch(copy, place->executor, GLOBALS_SIZE);
    heap_touch(copy, place->compiler, GLOBALS_SIZE);
    heap_touch(copy, place->statics, place->statics_size);
    touch_table(copy, place->executor + layout->eg_function_table);
    touch_table(copy, place->executor + layout->eg_class_table);
    touch_table(copy, place->executor + layout->eg_constants);
    if (layout->cg_map_ptr_base != ABSENT) {
        uint64_t size = heap_number(copy, place->compiler + layout->cg_map_ptr_last, 4) * 8;
        heap_touch(copy, heap_number(copy, place->compiler + layout->cg_map_ptr_base, 8),
                   MIN(size, MAX_TABLE_BYTES));
    }
}

static void copy_region(struct heap_copy *copy, struct region *region)
{
    for (uint64_t done = 0; done < region->size;) {
        ssize_t size = proc_read_some(copy->place.pid, region->address + done, region->bytes + done,
                                      region->size - done);
        if (size <= 0) {
            memset(region->bytes + done, 0, region->size - done);
            copy->unreadable_bytes += region->size - done;
            break;
        }
        done += size;
    }
}

int heap_copy_take(struct heap_copy *copy, const struct heap_place *place, bool shows_progress,
                   struct error *error)
{
    int status = make_room(copy, heap_copy_survey(copy, place), error);
    if (status < 0)
        return status;
    uint64_t done = 0;
    ARRAY_FOR_EACH (region, copy->regions) {
        region->bytes = copy->room + done;
        done += region->size;
    }
    /* The first chunk has the VM stack, which must fit the executor's globals. */
    struct region *first = heap_region(copy, place->heap.main_chunk);
    if (!first || !first->is_chunk)
        return FAIL(error, ESRCH, "the heap of process %d has gone", place->pid);
    heap_touch(copy, place->executor, GLOBALS_SIZE);
    copy_region(copy, first);
    touch_roots(copy);
    ARRAY_FOR_EACH (region, copy->regions) {
        if (region != first)
            copy_region(copy, region);
        if (shows_progress)
            heap_progress(copy, "copying", region->bytes - copy->room, copy->size);
    }
    return 0;
}

uint64_t heap_copy_compare(struct heap_copy *copy)
{
    uint8_t *now = xcalloc(PIECE_SIZE, 1);
    uint64_t changed = 0;
    ARRAY_FOR_EACH (region, copy->regions) {
        for (uint64_t start = 0; start < region->size; start += PIECE_SIZE) {
            size_t size = MIN(PIECE_SIZE, region->size - start);
            bool is_read = !proc_read_memory(copy->place.pid, region->address + start, now, size);
            for (size_t at = 0; at < size; at += HEAP_PAGE_BYTES)
                if (!is_read || memcmp(now + at, region->bytes + start + at, HEAP_PAGE_BYTES) != 0)
                    changed += HEAP_PAGE_BYTES;
        }
        heap_progress(copy, "checking the copy", region->bytes - copy->room, copy->size);
    }
    free(now);
    return changed;
}

void heap_copy_free(struct heap_copy *copy)
{
    forget(copy);
    ARRAY_FREE(copy->regions);
    if (copy->room)
        munmap(copy->room, copy->room_size);
    copy->room = NULL;
    copy->room_size = 0;
}

struct region *heap_search_region(struct heap_copy *copy, uint64_t address)
{
    size_t low = 0, high = copy->regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct region *region = &copy->regions.items[middle];
        if (address < region->address)
            high = middle;
        else if (address - region->address >= region->size)
            low = middle + 1;
        else
            return copy->recent[address / CHUNK_BYTES % RECENT_REGIONS] = region;
    }
    return NULL;
}

static const uint8_t *page_at(struct heap_copy *copy, uint64_t address)
{
    const struct outside_page *last = INTERNED(struct outside_page, copy->pages, copy->last_page);
    if (copy->last_page && last->address == address)
        return last->bytes;
    const struct region *region = heap_region(copy, address);
    if (region)
        return region->bytes + (address - region->address);
    uint32_t id = copy->last_page = intern_find(&copy->pages, &address, sizeof(address));
    if (id || !address || copy->pages.count > MAX_OUTSIDE_PAGES)
        return id ? INTERNED(struct outside_page, copy->pages, id)->bytes : NULL;
    uint8_t *bytes = xreallocarray(NULL, HEAP_PAGE_BYTES, 1);
    int status = proc_read_memory(copy->place.pid, address, bytes, HEAP_PAGE_BYTES);
    if (status < 0) {
        copy->has_lost_process |= status == -ESRCH;
        free(bytes);
        bytes = NULL;
    }
    id = intern_record(&copy->pages, &address);
    return INTERNED(struct outside_page, copy->pages, id)->bytes = bytes;
}

void heap_read(struct heap_copy *copy, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (address + done) % HEAP_PAGE_BYTES;
        const uint8_t *page = page_at(copy, address + done - within);
        part = MIN(size - done, HEAP_PAGE_BYTES - within);
        if (page)
            memcpy((char *)out + done, page + within, part);
        else
            memset((char *)out + done, 0, part);
    }
}

bool heap_can_read(struct heap_copy *copy, uint64_t address)
{
    return page_at(copy, address - address % HEAP_PAGE_BYTES);
}

void heap_touch(struct heap_copy *copy, uint64_t address, uint64_t size)
{
    uint64_t within = address % HEAP_PAGE_BYTES;
    for (uint64_t done = 0; done < within + size; done += HEAP_PAGE_BYTES)
        page_at(copy, address - within + done);
}
