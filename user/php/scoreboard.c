#include "php/scoreboard.h"

#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/memory.h"
#include "proc/status.h"

/* Room for over 10,000 workers, and less than opcache's memory mostly is. */
#define MAX_SCOREBOARD_BYTES (16 << 20)
#define MAX_CANDIDATES 4
#define MAX_SLOTS_READ 16
/* In fpm_scoreboard_s. Patch releases add members before the pool's name, and after the count. */
#define MAX_HEADER_BYTES 256
#define POOL_NAME_BYTES 32
#define COUNT_AFTER_START_TIME 48
/* In a slot, request_stage comes just before `accepted`. */
#define STAGE_BEFORE_ACCEPTED 8
/* The stages before this wait for a connection, or for the next request on one that is kept. */
#define FIRST_BUSY_STAGE 3
#define LAST_BUSY_STAGE 6

void php_scoreboard_free(struct php_scoreboard *scoreboard)
{
    free(scoreboard->copy);
    *scoreboard = (struct php_scoreboard){0};
}

static int32_t int_at(const char *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

static bool knows_slots(const struct php_layout *layout)
{
    return layout->worker_pid != ABSENT && layout->worker_used != ABSENT &&
           layout->worker_accepted != ABSENT;
}

static bool may_be_scoreboard(const struct proc_mapping *mapping)
{
    return mapping->shared && mapping->writable &&
           mapping->end - mapping->start <= MAX_SCOREBOARD_BYTES &&
           !strcmp(mapping->path, "/dev/zero");
}

/* Patch releases move the header, so the worker's slot is found by its PID. */
static int64_t search(const char *copy, const struct proc_mapping *mapping, pid_t pid,
                      pid_t own_pid, const struct php_layout *layout)
{
    size_t needed = MAX(layout->worker_used, layout->worker_pid) + sizeof(int32_t);
    int slots_read = 0;
    for (size_t slot = 0; slot + needed <= mapping->end - mapping->start; slot += 8) {
        struct timeval accepted;
        if (int_at(copy + slot + layout->worker_pid) == own_pid &&
            int_at(copy + slot + layout->worker_used) == 1 && ++slots_read <= MAX_SLOTS_READ &&
            proc_read_memory(pid, mapping->start + slot + layout->worker_accepted, &accepted,
                             sizeof(accepted)) == 0 &&
            accepted.tv_sec > 0 && accepted.tv_sec <= clock_now_ns() / NS_PER_S &&
            accepted.tv_usec >= 0 && accepted.tv_usec < 1000000)
            return accepted.tv_sec * NS_PER_S + accepted.tv_usec * 1000;
    }
    return 0;
}

int64_t php_scoreboard_accepted_ns(struct php_scoreboard *scoreboard, pid_t pid, pid_t own_pid,
                                   const struct php_layout *layout)
{
    struct proc_maps maps = {0};
    if (!knows_slots(layout) || proc_maps_read(pid, &maps) < 0)
        return 0;
    int64_t accepted = 0;
    int candidates = 0;
    ARRAY_FOR_EACH (mapping, maps.mappings) {
        size_t size = mapping->end - mapping->start;
        if (accepted || !may_be_scoreboard(mapping) || ++candidates > MAX_CANDIDATES)
            continue;
        if (scoreboard->inode != mapping->inode || scoreboard->size != size) {
            php_scoreboard_free(scoreboard);
            *scoreboard = (struct php_scoreboard){
                .inode = mapping->inode, .size = size, .copy = xcalloc(size, 1)};
            proc_read_memory(pid, mapping->start, scoreboard->copy, size);
        }
        accepted = search(scoreboard->copy, mapping, pid, own_pid, layout);
    }
    proc_maps_free(&maps);
    return accepted;
}

/* 0 if this is no scoreboard of that pool. */
static uint32_t read_slot_count(pid_t pid, uint64_t address, const char *pool)
{
    char header[MAX_HEADER_BYTES];
    if (proc_read_memory(pid, address, header, sizeof(header)) < 0)
        return 0;
    for (size_t name = 0; name < sizeof(header) / 2; name += sizeof(int32_t)) {
        /* The name is followed by an int, and that by the time. */
        size_t start_time = roundup(name + POOL_NAME_BYTES + sizeof(int32_t), sizeof(int64_t));
        if (!strncmp(header + name, pool, POOL_NAME_BYTES - 1))
            return int_at(header + start_time + COUNT_AFTER_START_TIME);
    }
    return 0;
}

/* NULL if they cannot be read. */
static char *copy_of(pid_t pid, uint64_t address, size_t size)
{
    char *copy = xreallocarray(NULL, size, 1);
    if (proc_read_memory(pid, address, copy, size) == 0)
        return copy;
    free(copy);
    return NULL;
}

/* The slots start where one of them has the worker's PID, and they fill the last page. */
static struct pool_slots place_slots(pid_t pid, const struct proc_mapping *mapping, uint32_t count,
                                     const struct php_layout *layout)
{
    struct pool_slots slots = {0};
    pid_t own_pid = proc_innermost_tid(pid, pid);
    size_t size = mapping->end - mapping->start, slot_bytes = (size_t)count * layout->worker_size;
    char *copy = own_pid && slot_bytes < size ? copy_of(pid, mapping->start, size) : NULL;
    for (size_t first = 0; copy && first < MAX_HEADER_BYTES && !slots.count; first += 8) {
        if (roundup(first + slot_bytes, (size_t)getpagesize()) != size)
            continue;
        for (size_t slot = first; slot < first + slot_bytes; slot += layout->worker_size)
            if (int_at(copy + slot + layout->worker_pid) == own_pid &&
                int_at(copy + slot + layout->worker_used) == 1)
                slots = (struct pool_slots){mapping->start + first, count};
    }
    free(copy);
    return slots;
}

struct pool_slots php_scoreboard_find_slots(pid_t pid, const struct proc_maps *maps,
                                            const char *pool, const struct php_layout *layout)
{
    struct pool_slots slots = {0};
    if (!knows_slots(layout) || layout->worker_size == ABSENT ||
        layout->worker_accepted < STAGE_BEFORE_ACCEPTED)
        return slots;
    int candidates = 0;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        if (slots.count || !may_be_scoreboard(mapping) || ++candidates > MAX_CANDIDATES)
            continue;
        uint32_t count = read_slot_count(pid, mapping->start, pool);
        if (count)
            slots = place_slots(pid, mapping, count, layout);
    }
    return slots;
}

int php_scoreboard_count_busy(pid_t pid, struct pool_slots slots, const struct php_layout *layout)
{
    char *copy = copy_of(pid, slots.address, (size_t)slots.count * layout->worker_size);
    if (!copy)
        return -EFAULT;
    int busy = 0;
    for (size_t i = 0; i < slots.count; i++) {
        const char *slot = copy + i * layout->worker_size;
        int32_t stage = int_at(slot + layout->worker_accepted - STAGE_BEFORE_ACCEPTED);
        busy += int_at(slot + layout->worker_used) == 1 && stage >= FIRST_BUSY_STAGE &&
                stage <= LAST_BUSY_STAGE;
    }
    free(copy);
    return busy;
}
