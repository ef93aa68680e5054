/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A stall is time in which a thread held a CPU that did not run, as when a hypervisor takes it.
 * The scheduler sees no switch and the timer skips its ticks, so wall mode would lose that time.
 */
#pragma once

#include "bpf/tasks.h"

/* When PHP was last seen on this CPU, at a tick or a switch. */
struct sighting {
    __u64 owner, time;
    __u64 timer_works; /* a CPU that came online late has none */
};

MAP(PERCPU_ARRAY, sightings, __u32, struct sighting, 1);

/* 0 if stalls are not looked for. */
INLINE struct sighting *last_sighting(const struct config *config)
{
    return config->stall_hz ? array_entry(&sightings, 0) : 0;
}

/* Returns the length of the ticks that were skipped since this process was last seen here. */
INLINE __u64 note_sighting(struct sighting *last, const struct config *config,
                           const struct process *process, __u64 now)
{
    __u64 hz = config->stall_hz;
    if (!last || !hz)
        return 0;
    /* A gap is no stall if it spans a change of rate, or two runs of one pinned object. */
    __u64 owner = config->seed + (hz << 32) + process->serial, period = 1000000000 / hz;
    __u64 due = last->owner == owner ? (now - last->time) / period : 0;
    last->owner = owner;
    last->time = now;
    return due > 1 ? (due - 1) * period : 0;
}

/* A stall can end in a switch before its late tick comes. The next must wait for that tick. */
INLINE __u64 note_switch_out(const struct config *config, const struct process *process, __u64 now)
{
    struct sighting *last = last_sighting(config);
    __u64 stall = note_sighting(last, config, process, now);
    if (!last || !stall || !last->timer_works)
        return 0;
    last->timer_works = 0;
    return stall;
}

/* Reports a stall as a wait for the CPU. The thread's stack has not changed since. */
INLINE void sample_stall(struct walk *walk, __u32 pid, __u64 end, __u64 length)
{
    struct sample_header *header = &walk->sample.header;
    header->flags = SAMPLE_WAIT | SAMPLE_RUNNABLE;
    header->thinning = 0;
    header->time = end - length;
    header->period_ns = 0;
    int result = sample_current(walk->slot, pid);
    if (result == WALK_NO_PHP || result == WALK_IDLE)
        return;
    if (result != WALK_DONE || !send_thread_record(&walk->config, RECORD_WAKE, pid, header->tid,
                                                   &walk->process, end, end - length))
        COUNT(waits_lost);
}
