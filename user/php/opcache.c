/*
 * Packaged opcache exports no variable. But its first allocation from its shared memory is
 * smm_shared_globals, which describes that very memory: see zend_shared_alloc_startup().
 */
#include "php/opcache.h"

#include <string.h>

#include "base/clock.h"
#include "proc/memory.h"

#define MAX_CANDIDATES 64
#define MIN_SIZE (1U << 20)
#define HEADER_WORDS 64
#define EARLIEST_START 1000000000 /* the year 2001 */
#define CLOCK_SLACK_S (366 * 24 * 3600)

/* The start of smm_shared_globals, which is the same in every version. */
struct manager {
    uint64_t segments;
    int32_t segment_count;
    uint64_t free_bytes, wasted_bytes;
    uint8_t is_exhausted;
};

struct segment {
    uint64_t size;
    uint64_t usable; /* the JIT's buffer is the rest */
};

/* The shm and posix memory models are left out: they have several segments. */
static bool is_shared_anonymous(const struct proc_mapping *mapping)
{
    return mapping->shared && mapping->deleted &&
           (strcmp(mapping->path, "/dev/zero") == 0 ||
            strcmp(mapping->path, "/anon_hugepage") == 0);
}

/* `count` words of the header, given their address in the process; NULL if they lie elsewhere. */
static const uint64_t *in_header(const uint64_t *header, uint64_t start, uint64_t address,
                                 size_t count)
{
    uint64_t offset = address - start;
    return offset % 8 == 0 && offset / 8 <= HEADER_WORDS - count ? header + offset / 8 : NULL;
}

static bool read_segment(const uint64_t *header, uint64_t start, struct segment *segment)
{
    struct manager manager;
    memcpy(&manager, header, sizeof(manager));
    const uint64_t *pointer = in_header(header, start, manager.segments, 1);
    const uint64_t *words = pointer ? in_header(header, start, *pointer, 4) : NULL;
    if (manager.segment_count != 1 || !words)
        return false;
    /* zend_shared_segment is {size, pos, p}, and from 8.0 {size, end, pos, p}. */
    *segment = (struct segment){.size = words[0], .usable = words[words[2] == start ? 0 : 1]};
    return (words[2] == start || words[3] == start) && segment->usable >= MIN_SIZE &&
           segment->usable <= segment->size;
}

static bool find_counters(const struct php_process *process, const uint64_t *header,
                          struct opcache *opcache)
{
    const struct php_layout *layout = &process->runtime->layout;
    const uint64_t *accel =
        in_header(header, opcache->start, opcache->start + layout->smm_app_shared_globals, 1);
    if (!accel || layout->accel_oom_restarts == ABSENT || layout->accel_start_time == ABSENT ||
        layout->accel_hash_restarts != layout->accel_oom_restarts + 8 ||
        layout->accel_manual_restarts != layout->accel_oom_restarts + 16)
        return false;
    opcache->restarts = *accel + layout->accel_oom_restarts;
    opcache->start_time = *accel + layout->accel_start_time;
    uint64_t restarts[3];
    if (*accel <= opcache->start || *accel >= opcache->end ||
        proc_read_memory(process->pid, opcache->restarts, restarts, sizeof(restarts)) < 0)
        return false;
    int64_t started = (int64_t)proc_read_word(process->pid, opcache->start_time);
    return (restarts[0] | restarts[1] | restarts[2]) <= UINT32_MAX && started >= EARLIEST_START &&
           started <= clock_epoch_ns() / NS_PER_S + CLOCK_SLACK_S;
}

bool php_read_opcache_usage(pid_t pid, const struct opcache *opcache, struct opcache_usage *usage)
{
    struct manager manager;
    uint64_t counts = opcache->restarts - offsetof(struct opcache_usage, counts.memory_restarts);
    if (!opcache->end || proc_read_memory(pid, opcache->start, &manager, sizeof(manager)) < 0 ||
        proc_read_memory(pid, counts, &usage->counts, sizeof(usage->counts)) < 0)
        return false;
    usage->is_full = manager.is_exhausted;
    return manager.segment_count == 1 && manager.is_exhausted <= 1 &&
           usage->counts.table > opcache->start && usage->counts.table < opcache->end &&
           usage->counts.scripts <= usage->counts.keys &&
           usage->counts.keys <= usage->counts.max_keys;
}

int php_jit_has_code(pid_t pid, const struct opcache *opcache)
{
    /* The buffer ends in two pointers: past all its code, and past the stubs that it began with. */
    uint64_t size = proc_read_word(pid, proc_read_word(pid, proc_read_word(pid, opcache->start))),
             ends[2];
    if (opcache->start + size <= opcache->end ||
        proc_read_memory(pid, opcache->start + size - sizeof(ends), ends, sizeof(ends)) < 0)
        return -EFAULT;
    return ends[0] != ends[1];
}

void php_find_opcache(const struct proc_maps *maps, struct php_process *process)
{
    int candidates = 0;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        if (!is_shared_anonymous(mapping) || mapping->file_offset ||
            mapping->end - mapping->start < MIN_SIZE || candidates++ >= MAX_CANDIDATES)
            continue;
        uint64_t header[HEADER_WORDS];
        struct segment segment;
        if (proc_read_memory(process->pid, mapping->start, header, sizeof(header)) < 0 ||
            !read_segment(header, mapping->start, &segment))
            continue;
        process->has_jit = segment.usable < segment.size;
        struct opcache opcache = {
            .id = mapping->inode ^ ((uint64_t)mapping->device << 40),
            .start = mapping->start,
            .end = mapping->start + MIN(segment.usable, mapping->end - mapping->start),
        };
        if (find_counters(process, header, &opcache))
            process->opcache = opcache;
        return;
    }
}
