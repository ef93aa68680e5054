#include "php/scoreboard.h"

#include <string.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/maps.h"
#include "proc/memory.h"

/* Room for over 10,000 workers, and less than opcache's memory mostly is. */
#define MAX_SCOREBOARD_BYTES (16 << 20)
#define MAX_CANDIDATES 4
#define MAX_SLOTS_READ 16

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
    if (layout->worker_pid == ABSENT || layout->worker_used == ABSENT ||
        layout->worker_accepted == ABSENT || proc_maps_read(pid, &maps) < 0)
        return 0;
    int64_t accepted = 0;
    int candidates = 0;
    ARRAY_FOR_EACH (mapping, maps.mappings) {
        size_t size = mapping->end - mapping->start;
        if (accepted || !mapping->shared || !mapping->writable || size > MAX_SCOREBOARD_BYTES ||
            strcmp(mapping->path, "/dev/zero") != 0 || ++candidates > MAX_CANDIDATES)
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
