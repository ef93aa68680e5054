/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A stall is time in which a thread held a CPU that did not run, as when a hypervisor takes it.
 * The scheduler sees no switch and the timer skips its ticks, so wall mode would lose that time.
 */
#pragma once

#include "bpf/tasks.h"

#define SECOND_NS 1000000000ULL
/* At high rates the timer's own interrupts make it skip a tick or two. */
#define SHORTEST_STALL_NS 1000000

/* When PHP was last seen on this CPU, at a tick or a switch. */
struct sighting {
    __u64 owner, time;
    __u64 timer; /* the timer_id() of its last tick: a CPU that came online late has none */
};

MAP(PERCPU_ARRAY, sightings, __u32, struct sighting, 1);

/* 0 if stalls are not looked for. */
INLINE struct sighting *last_sighting(const struct config *config)
{
    return config->stall_hz ? array_entry(&sightings, 0) : 0;
}

/* Differs after a change of rate, and between runs of one pinned object. */
INLINE __u64 timer_id(const struct config *config)
{
    return config->seed + ((__u64)config->stall_hz << 32);
}

/* Returns the length of the ticks that were skipped since this process was last seen here. */
INLINE __u64 note_sighting(struct sighting *last, const struct config *config,
                           const struct process *process, __u64 now)
{
    __u64 hz = config->stall_hz;
    if (!last || !hz)
        return 0;
    __u64 owner = timer_id(config) + process->serial, period = SECOND_NS / hz;
    __u64 due = last->owner == owner ? (now - last->time) / period : 0;
    last->owner = owner;
    last->time = now;
    __u64 skipped = due ? (due - 1) * period : 0;
    return skipped < SHORTEST_STALL_NS ? 0 : skipped;
}

/* A kernel may lengthen the period under load. Then the tick's own weight covers the gap. */
INLINE __u64 note_tick(const struct config *config, const struct process *process, __u64 period)
{
    struct sighting *last = last_sighting(config);
    __u64 stall = last ? note_sighting(last, config, process, bpf_ktime_get_ns()) : 0;
    return period * config->stall_hz > SECOND_NS ? 0 : stall;
}

/* A stall can end in a switch before its late tick comes. The next must wait for that tick. */
INLINE __u64 note_switch_out(const struct config *config, const struct process *process, __u64 now)
{
    struct sighting *last = last_sighting(config);
    __u64 stall = note_sighting(last, config, process, now);
    if (!last || !stall || last->timer != timer_id(config))
        return 0;
    last->timer = 0;
    return stall;
}

/* For a gap that will be no stall: time without an engine, or the ticks that a long walk costs. */
INLINE void forget_sighting(const struct config *config)
{
    struct sighting *last = last_sighting(config);
    if (last)
        last->owner = 0;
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
