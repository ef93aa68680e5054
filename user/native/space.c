#include "native/space.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "native/search.h"

#define MAX_PROCESSES 8192
#define MAX_LINEAGES 64
#define MAX_REGIONS_OF_PROCESS 1024
#define MAX_REGIONS 65536
/* A library can be unloaded and another take its place, which no look-up would notice. */
#define MAPS_LIFETIME_NS (5 * NS_PER_S)
/* In that time. An address may be in no mapping: during exec, or on a damaged stack. */
#define MAX_VAIN_READS 8

struct placed_region {
    uint64_t start;
    struct native_region *region;
};

typedef ARRAY(struct placed_region) region_list;

/* Of a process; or of a lineage, for which the first of its processes that we met stands. */
struct native_space {
    uint64_t id; /* the pid, or the lineage */
    pid_t pid;
    uint64_t lineage, interpreter;
    region_list regions; /* in address order */
    int64_t expires_ns;
    uint64_t vain_address; /* the last for which the maps were read in vain */
    unsigned vain_reads;
    UT_hash_handle hh;
};

static void release_regions(struct native_spaces *spaces, region_list *regions)
{
    ARRAY_FOR_EACH (placed, *regions) {
        struct native_region *region = placed->region;
        if (--region->users)
            continue;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds each used region
        HASH_DEL(spaces->regions, region);
        native_module_release(&spaces->modules, region->module);
        free((char *)region->source.path);
        free(region);
    }
    ARRAY_FREE(*regions);
}

static void copy_regions(struct native_spaces *spaces, region_list *into, const region_list *from)
{
    region_list old = *into;
    *into = (region_list){0};
    ARRAY_RESERVE(*into, from->count);
    ARRAY_FOR_EACH (placed, *from) {
        placed->region->users++;
        ARRAY_PUSH(*into, *placed);
    }
    release_regions(spaces, &old);
}

static struct native_space *find_space(struct native_space *table, uint64_t id)
{
    struct native_space *space;
    HASH_FIND(hh, table, &id, sizeof(id), space);
    return space;
}

static void remove_space(struct native_spaces *spaces, struct native_space **table,
                         struct native_space *space)
{
    if (!space)
        return;
    HASH_DEL(*table, space);
    release_regions(spaces, &space->regions);
    free(space);
}

static struct native_space *add_space(struct native_spaces *spaces, struct native_space **table,
                                      size_t limit, struct native_space value)
{
    if (HASH_COUNT(*table) >= limit)
        remove_space(spaces, table, *table); /* the oldest */
    struct native_space *space = xmemdup(&value, sizeof(value));
    HASH_ADD(hh, *table, id, sizeof(space->id), space);
    return space;
}

static bool is_anonymous(const struct proc_mapping *mapping)
{
    return !mapping->path[0] || text_starts_with(mapping->path, "[anon") ||
           strcmp(mapping->path, "/dev/zero") == 0 || strcmp(mapping->path, "/anon_hugepage") == 0;
}

/* opcache.huge_code_pages leaves PHP's code in anonymous memory, between two parts of its file. */
static bool is_moved_code(const struct proc_maps *maps, const struct proc_mapping *mapping)
{
    size_t index = mapping - maps->mappings.items;
    if (!is_anonymous(mapping) || mapping->writable || mapping->shared || index == 0 ||
        index + 1 == maps->mappings.count)
        return false;
    const struct proc_mapping *below = mapping - 1, *above = mapping + 1;
    return !is_anonymous(below) && below->inode && below->inode == above->inode &&
           below->device == above->device && below->file_offset < above->file_offset;
}

static struct native_region *acquire_region(struct native_spaces *spaces,
                                            const struct native_space *space,
                                            const struct proc_maps *maps,
                                            const struct proc_mapping *mapping)
{
    struct native_region_key key = {space->lineage,       mapping->start,  mapping->end,
                                    mapping->file_offset, mapping->device, mapping->inode};
    struct native_region *region;
    HASH_FIND(hh, spaces->regions, &key, sizeof(key), region);
    if (!region) {
        if (HASH_COUNT(spaces->regions) >= MAX_REGIONS)
            return NULL;
        region = xcalloc(1, sizeof(*region));
        region->key = key;
        region->serial = ++spaces->last_serial;
        region->source = mapping[-is_moved_code(maps, mapping)];
        region->source.path = xstrdup(region->source.path);
        if (is_anonymous(&region->source))
            region->kind = mapping->shared ? REGION_OPCACHE_JIT : REGION_GENERATED;
        HASH_ADD(hh, spaces->regions, key, sizeof(key), region);
    }
    if (region->kind == REGION_FILE && !region->module)
        region->module = native_module_acquire(&spaces->modules, space->pid, &region->source);
    region->users++;
    return region;
}

/* The sample is older than the maps: by now the process may be a zombie, or run another program. */
static bool is_still_php(const struct native_space *space, const struct proc_maps *maps)
{
    if (!space->interpreter)
        return maps->mappings.count;
    const struct proc_mapping *mapping = proc_maps_find(maps, space->interpreter);
    return mapping && mapping->executable;
}

static void take_regions(struct native_spaces *spaces, struct native_space *space,
                         const struct proc_maps *maps)
{
    region_list old = space->regions;
    space->regions = (region_list){0};
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        if (!mapping->executable || space->regions.count == MAX_REGIONS_OF_PROCESS)
            continue;
        struct native_region *region = acquire_region(spaces, space, maps, mapping);
        if (region)
            ARRAY_PUSH(space->regions, (struct placed_region){mapping->start, region});
    }
    release_regions(spaces, &old);
}

static void read_regions(struct native_spaces *spaces, struct native_space *space)
{
    struct native_space *lineage = find_space(spaces->lineages, space->lineage);
    struct proc_maps maps = {0};
    if (proc_maps_read(space->pid, &maps) == 0 && is_still_php(space, &maps)) {
        take_regions(spaces, space, &maps);
        if (!lineage)
            lineage = add_space(spaces, &spaces->lineages, MAX_LINEAGES,
                                (struct native_space){.id = space->lineage, .pid = space->pid});
        if (lineage->pid == space->pid)
            copy_regions(spaces, &lineage->regions, &space->regions);
    } else if (lineage && !space->regions.count) {
        copy_regions(spaces, &space->regions, &lineage->regions);
    }
    proc_maps_free(&maps);
}

struct native_space *native_space_of(struct native_spaces *spaces,
                                     const struct native_stack *native)
{
    int64_t now_ns = clock_now_ns();
    struct native_space *space = find_space(spaces->processes, native->pid);
    if (!space || space->lineage != native->lineage) {
        spaces->newest_process_ns = now_ns;
        remove_space(spaces, &spaces->processes, space);
        space = add_space(spaces, &spaces->processes, MAX_PROCESSES,
                          (struct native_space){.id = native->pid,
                                                .pid = native->pid,
                                                .lineage = native->lineage,
                                                .interpreter = native->interpreter_start});
    }
    if (now_ns >= space->expires_ns) {
        read_regions(spaces, space);
        space->expires_ns = now_ns + MAPS_LIFETIME_NS;
        space->vain_reads = 0;
    }
    return space;
}

static struct native_region *search(const struct native_space *space, uint64_t address)
{
    size_t next = count_at_or_below(space->regions.items, space->regions.count,
                                    sizeof(struct placed_region), address);
    struct native_region *region = next ? space->regions.items[next - 1].region : NULL;
    return region && address < region->key.end ? region : NULL;
}

struct native_region *native_space_find(struct native_spaces *spaces, struct native_space *space,
                                        uint64_t address)
{
    struct native_region *region = search(space, address);
    if (region || address == space->vain_address || space->vain_reads == MAX_VAIN_READS)
        return region;
    read_regions(spaces, space);
    region = search(space, address);
    if (!region) {
        space->vain_address = address;
        space->vain_reads++;
    }
    return region;
}

void native_spaces_forget(struct native_spaces *spaces, pid_t pid)
{
    remove_space(spaces, &spaces->processes, find_space(spaces->processes, pid));
}

void native_spaces_free(struct native_spaces *spaces)
{
    while (spaces->processes)
        remove_space(spaces, &spaces->processes, spaces->processes);
    while (spaces->lineages)
        remove_space(spaces, &spaces->lineages, spaces->lineages);
}
