// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * CPU samples, for a bpftool that can attach to tracepoints.
 *
 * The timer interrupt also ends sleeps and timeouts, and those may keep step with the target. Only
 * the scheduler's tick is an even clock. It is the interrupt that adds to the task's CPU time.
 */
#include "bpf/kit/kit.h"

#if defined(__TARGET_ARCH_x86)
#define INTERRUPT "raw_tp/local_timer"
#else
#define INTERRUPT "raw_tp/irq_handler"
#endif

struct cpu_state {
    __u64 time_at_entry; /* one more than the task's CPU time; 0 outside an interrupt */
    __u64 walks_mark;    /* see time_limit.h */
};

MAP(PERCPU_ARRAY, cpu_states, __u32, struct cpu_state, 1);

INLINE __u64 cpu_time(__u64 task)
{
    return TASK_READ(task, utime) + TASK_READ(task, stime) + 1;
}

SEC(INTERRUPT "_entry")
int before_tick(void *context)
{
    struct cpu_state *state = array_entry(&cpu_states, 0);
    if (state)
        state->time_at_entry = cpu_time(bpf_get_current_task());
    return 0;
}

SEC(INTERRUPT "_exit")
int after_tick(void *context)
{
    const struct capture *wanted = array_entry(&capture, 0);
    struct cpu_state *state = array_entry(&cpu_states, 0);
    if (!wanted || !state || !state->time_at_entry)
        return 0;
    __u64 task = bpf_get_current_task(), period = cpu_time(task) - state->time_at_entry;
    state->time_at_entry = 0;
    if (!period || !is_target(task))
        return 0;
    if (wanted->once) {
        struct seen_thread *thread = seen_thread((struct task_struct *)task);
        if (!thread || thread->is_done)
            return 0;
        thread->is_done = 1;
    }
    ADD_TO_TOTAL(ticks, 1);
    ADD_TO_TOTAL(ticks_ns, period);
    if (is_over_time_limit(state->walks_mark, bpf_ktime_get_ns()) && !wanted->once) {
        ADD_TO_TOTAL(too_slow, 1);
        return 0;
    }

    __u32 cpu = bpf_get_smp_processor_id();
    struct walk *walk = port_walk(cpu);
    if (!walk || begin_walk(cpu, task) != 0) {
        ADD_TO_TOTAL(no_room, 1);
        return 0;
    }
    load_saved_registers(walk);
    int result = walk_stack(cpu);
    struct stack stack;
    describe_stack(walk, &stack);
    count_walk(walk, result, &stack);
    add_walk_time(&state->walks_mark, A_TENTH, walk->sample.header.time, bpf_ktime_get_ns());
    return 0;
}
