// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The CPU-clock timer. */
#include "bpf/stalls.h"
#include "bpf/tasks.h"

/* On a whole host, only a process this busy is worth waking user space for. */
#define BUSY_TICKS 4

/* The kernel's struct bpf_perf_event_data. */
struct timer_context {
    __u64 registers[SAVED_REGISTERS];
    __u64 period;
};

/* A program may load or unload PHP at any time, so ask after 1, 2, 4, ... ticks. */
INLINE int is_time_to_ask(struct process *process)
{
    __u32 ticks = ++process->unknown_ticks;
    return !(ticks & (ticks - 1));
}

GLOBAL int add_unknown_process(__u32 pid)
{
    struct task_struct *task = current_task();
    if (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING))
        return 0;
    struct process process = {
        .serial = new_serial(),
        .lineage = BPF_CORE_READ(task, mm, start_stack),
    };
    add_process(pid, &process);
    return 0;
}

INLINE void count_tick(struct counters *count, int result)
{
    count->ticks += result != WALK_NO_PHP;
    count->ring_full += result == WALK_RING_FULL;
    count->unreadable += result == WALK_UNREADABLE;
    count->wrong_layout += result == WALK_WRONG_LAYOUT;
}

/* Ticks get a third of a CPU at most, whatever the rate and the stacks, so its own timers run. */
#define A_THIRD 3
#define BURST_NS (A_THIRD * (__u64)LONG_WALK_NS)

INLINE int must_rest(__u32 cpu, __u64 now, __u64 period)
{
    const struct walk *walk = port_walk(cpu);
    return walk && walk->ticks_mark > now + (period > BURST_NS ? period : BURST_NS);
}

INLINE void sample_tick(struct timer_context *context, const struct config *config,
                        struct process *process, struct counters *count, __u32 pid, __u64 now,
                        __u64 stall)
{
    int in_kernel = !IS_USER_MODE(context->registers[REGISTER_MODE]);
    /* Part-way through an exec, the memory is no longer PHP's. */
    if (in_kernel && BPF_CORE_READ(current_task(), mm, start_stack) != process->lineage)
        return;
    __u32 cpu = bpf_get_smp_processor_id();
    if (is_over_time_limit(process->in_debt_until, now) || must_rest(cpu, now, context->period)) {
        count->ticks++;
        count->too_costly++;
        count->waits_lost += stall != 0;
        return;
    }
    struct walk *walk = begin_sample(context, cpu, config, process, in_kernel);
    if (!walk) {
        count_tick(count, WALK_UNREADABLE);
        return;
    }
    if (in_kernel) {
        load_saved_registers(walk);
    } else {
#pragma unroll
        for (int i = 0; i < SAVED_REGISTERS; i++)
            walk->registers[i] = ((volatile __u64 *)context->registers)[i];
    }
    if (stall)
        sample_stall(walk, pid, now, stall);
    int result = sample_current(walk, pid, now, context->period, 0, 0);
    limit_long_walks(process, walk, now);
    if (walk->was_long)
        set_stall_clock(config, 0); /* the ticks that it cost are no stall */
    count_tick(count, result);
    if ((result == WALK_WRONG_LAYOUT || result == WALK_UNREADABLE) && is_time_to_ask(process))
        report_process(RECORD_PROBE, pid, 1, 0);
    __u64 length = bpf_ktime_get_ns() - now;
    /* A lone walk that takes this long was stalled, or is limit_long_walks()'s to deal with. */
    int is_spike = length > LONG_WALK_NS && walk->ticks_mark <= now + LONG_WALK_NS / 2;
    add_walk_time(&walk->ticks_mark, A_THIRD, now, now + (is_spike ? LONG_WALK_NS / 2 : length));
    count->run_ns += length;
}

SEC("perf_event")
int on_tick(struct timer_context *context)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    __u32 pid = current_process_id(config);
    struct process *process = pid ? bpf_map_lookup_elem(&processes, &pid) : 0;
    if (!process) {
        if (pid && (config->flags & CONFIG_ALL))
            add_unknown_process(pid);
        return 0;
    }
    __u64 now = bpf_ktime_get_ns(), stall = 0;
    /* A switch between strangers leaves the clock alone, so they must not start it. */
    if (has_engine(process))
        stall = measure_stall(config, now, 1);
    else
        set_stall_clock(config, 0);
    if (config->cgroup_id && !is_in_wanted_cgroup(config, process, current_task()))
        return 0;
    if (!process->engine) {
        if (is_time_to_ask(process))
            report_process(RECORD_EXAMINE, pid,
                           !(config->flags & CONFIG_ALL) || process->unknown_ticks >= BUSY_TICKS,
                           0);
        return 0;
    }
    struct counters *count = array_entry(&counters, 0);
    if (!count)
        return 0;
    if (process->engine == ENGINE_REFUSED) {
        count->ticks++;
        count->refused++;
        return 0;
    }
    sample_tick(context, config, process, count, pid, now, stall);
    return 0;
}
