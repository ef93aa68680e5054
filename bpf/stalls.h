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

struct stall_clock {
    __u64 start; /* the running thread's last tick, or its arrival; 0 if not known */
    __u64 timer; /* tells the rate and the run of this CPU's last tick */
};

MAP(PERCPU_ARRAY, stall_clocks, __u32, struct stall_clock, 1);

INLINE void set_stall_clock(const struct config *config, __u64 start)
{
    struct stall_clock *clock = config->stall_hz ? array_entry(&stall_clocks, 0) : 0;
    if (clock)
        clock->start = start;
}

/* The length of the ticks that were skipped until this tick or switch. */
INLINE __u64 measure_stall(const struct config *config, __u64 now, int is_tick)
{
    __u64 hz = config->stall_hz, timer = config->seed + (hz << 32);
    struct stall_clock *clock = hz ? array_entry(&stall_clocks, 0) : 0;
    if (!clock)
        return 0;
    /* Each of a CPU's timers makes up for one of the ticks that it skipped. */
    __u64 period = SECOND_NS / hz, timers = TIMERS_AT(hz);
    __u64 due = clock->start && clock->timer == timer ? (now - clock->start) / period : 0;
    __u64 stall = due * period >= timers * period + SHORTEST_STALL_NS ? (due - timers) * period : 0;
    clock->start = now;
    /* A CPU may have no timer, so each stall that ends in a switch needs a tick before it. */
    if (is_tick || stall)
        clock->timer = is_tick ? timer : 0;
    return stall;
}

/* Reports a stall as a wait for the CPU. The thread's stack has not changed since. */
INLINE void sample_stall(struct walk *walk, __u32 pid, __u64 end, __u64 length)
{
    if (sample_wait(walk, pid, end - length, SAMPLE_RUNNABLE, 0) &&
        !send_thread_record(&walk->config, RECORD_WAKE, pid, walk->sample.header.tid,
                            &walk->process, end, end - length))
        COUNT(waits_lost);
}
