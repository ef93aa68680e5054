// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The CPU-clock timer. A tick waits for cold code as it does for data, even for code that it jumps
 * over, so what most ticks do without is in functions of its own.
 */
#include "bpf/stalls.h"
#include "bpf/tasks.h"

/* On a whole host, only a process this busy is worth waking user space for. */
#define BUSY_TICKS 4

/* User space clears this in cpu mode, and the verifier then removes the code of stalls. */
const volatile int may_stall = 1;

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

/* Ticks get a third of a CPU at most, whatever the rate and the stacks, so its own timers run. */
#define A_THIRD 3
#define BURST_NS (A_THIRD * (__u64)LONG_WALK_NS)

INLINE int must_rest(const struct walk *walk, __u64 now, __u64 period)
{
    return walk->ticks_mark > now + BURST_NS && walk->ticks_mark > now + period;
}

INLINE struct recent_process *recent_process(struct walk *walk, __u32 pid)
{
    return &walk->recent_processes[pid % RECENT_PROCESSES];
}

/* Returns whether it has an engine, and so has been copied. */
GLOBAL int copy_process(__u32 cpu, __u32 pid, __u64 era)
{
    const struct config *config = array_entry(&settings, 0);
    struct walk *walk = port_walk(cpu);
    if (!config || !walk || !pid)
        return 0;
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process) {
        if (config->flags & CONFIG_ALL)
            add_unknown_process(pid);
        return 0;
    }
    if (has_engine(process)) {
        *recent_process(walk, pid) =
            (struct recent_process){.pid = era ? pid : ~0ULL, .era = era, .process = *process};
        return 1;
    }
    /* A switch between strangers leaves the clock alone, so they must not start it. */
    set_stall_clock(config, 0);
    if (!is_in_wanted_cgroup(config, process, current_task()))
        return 0;
    if (process->engine) {
        COUNT(ticks);
        COUNT(refused);
    } else if (is_time_to_ask(process)) {
        report_process(RECORD_EXAMINE, pid,
                       !(config->flags & CONFIG_ALL) || process->unknown_ticks >= BUSY_TICKS, 0);
    }
    return 0;
}

/* For a walk that was long, or gave no sample. */
GLOBAL int end_odd_tick(__u32 cpu, __u32 pid, __u32 result, __u64 start)
{
    const struct walk *walk = port_walk(cpu);
    struct counters *count = array_entry(&counters, 0);
    if (!walk || !count)
        return 0;
    count->ring_full += result == WALK_RING_FULL;
    count->unreadable += result == WALK_UNREADABLE;
    count->wrong_layout += result == WALK_WRONG_LAYOUT;
    if (walk->was_long)
        set_stall_clock(&walk->config, 0); /* the ticks that it cost are no stall */
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process)
        return 0;
    limit_long_walks(process, walk, start);
    if ((result == WALK_WRONG_LAYOUT || result == WALK_UNREADABLE) && is_time_to_ask(process))
        report_process(RECORD_PROBE, pid, 1, 0);
    return 0;
}

INLINE void take_registers(struct walk *walk, struct timer_context *context)
{
    const volatile __u64 *registers = context->registers;
    if (IS_ON(&walk->config, CONFIG_NATIVE | CONFIG_VARIABLES)) {
#pragma unroll
        for (int i = 0; i < SAVED_REGISTERS; i++)
            walk->registers[i] = registers[i];
    }
    walk->registers[REGISTER_IP] = registers[REGISTER_IP];
    walk->registers[REGISTER_OPLINE] = registers[REGISTER_OPLINE];
    walk->registers[REGISTER_TAIL_CALL_FRAME] = registers[REGISTER_TAIL_CALL_FRAME];
    walk->registers[REGISTER_TAIL_CALL_OPLINE] = registers[REGISTER_TAIL_CALL_OPLINE];
}

/* After a move the answer goes into `processes`, where user space and forks take it from. */
INLINE int is_still_in_cgroup(const struct config *config, const struct process *copy, __u32 pid)
{
    if (copy->cgroups == (__u64)BPF_CORE_READ(current_task(), cgroups))
        return copy->in_cgroup;
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    int is_in = process && is_in_wanted_cgroup(config, process, current_task());
    note_change(pid);
    return is_in;
}

/* Returns whether the tick is to be sampled. */
GLOBAL int check_task(__u32 cpu, __u32 pid, __u32 in_kernel)
{
    const struct config *config = array_entry(&settings, 0);
    struct walk *walk = port_walk(cpu);
    if (!config || !walk)
        return 0;
    const struct process *process = &recent_process(walk, pid)->process;
    if (config->cgroup_id && !is_still_in_cgroup(config, process, pid))
        return 0;
    if (!in_kernel)
        return 1;
    load_saved_registers(walk);
    /* Part-way through an exec, the memory is no longer PHP's. */
    return BPF_CORE_READ(current_task(), mm, start_stack) == process->lineage;
}

#define CACHE_LINE 64
#define FIRST_FRAMES 16

/* Each of these fields has a page of its own. On arm64 that can be more than a load's offset takes.
 */
INLINE void load_ring(void)
{
#ifdef __TARGET_ARCH_x86
    struct bpf_ringbuf_map *map = (void *)&ring;
    if (!bpf_core_field_exists(map->rb) || !bpf_core_field_exists(struct bpf_ringbuf, mask) ||
        !bpf_core_field_exists(struct bpf_ringbuf, consumer_pos) ||
        !bpf_core_field_exists(struct bpf_ringbuf, producer_pos))
        return;
    const volatile struct bpf_ringbuf *buffer = map->rb;
    (void)buffer->mask;
    (void)buffer->consumer_pos;
    (void)buffer->producer_pos;
#endif
}

/* Between two ticks, the CPU's caches lose all that the first has touched. */
INLINE void load_state(struct walk *walk, const struct config *config, struct counters *count)
{
    /* The PID of the host. In a namespace ours differs, and those loads are in vain. */
    __u32 pid = bpf_get_current_pid_tgid() >> 32;
    LOAD(*recent_process(walk, pid));
    LOAD(recent_process(walk, pid)->process.opcache.end);
    LOAD(recent_process(walk, pid)->process.in_debt_until);
    (void)process_era(pid);
    LOAD(*config);
    LOAD(*count);
    (void)possible_flags;
    LOAD(walk->stack_copy);
    load_ring();
    const __u32 end = __builtin_offsetof(struct walk, sample.frames[FIRST_FRAMES]);
#pragma unroll
    for (__u32 offset = 0; offset < end; offset += CACHE_LINE)
        LOAD(((const __u8 *)walk)[offset]);
}

/* A pinned object may have fewer slots than the host has CPUs. */
GLOBAL int lose_tick(void)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    __u32 pid = current_process_id(config);
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (process && process->engine && is_in_wanted_cgroup(config, process, current_task())) {
        COUNT(ticks);
        COUNT(unreadable);
    }
    return 0;
}

SEC("perf_event")
int on_tick(struct timer_context *context)
{
    __u32 cpu = bpf_get_smp_processor_id();
    const struct config *config = array_entry(&settings, 0);
    struct counters *count = array_entry(&counters, 0);
    struct walk *walk = port_walk(cpu);
    if (!config || !count || !walk)
        return lose_tick();
    load_state(walk, config, count);
    if (!(config->flags & CONFIG_ACTIVE))
        return 0;
    __u32 pid = current_process_id(config);
    __u64 era = process_era(pid);
    struct recent_process *recent = recent_process(walk, pid);
    if ((recent->pid != pid || recent->era != era) && !copy_process(cpu, pid, era))
        return 0;
    struct process *process = &recent->process;
    __u64 now = bpf_ktime_get_ns(), stall = 0;
    if (may_stall)
        stall = measure_stall(config, now, 1);
    int in_kernel = !IS_USER_MODE(context->registers[REGISTER_MODE]);
    if ((in_kernel || config->cgroup_id) && !check_task(cpu, pid, in_kernel))
        return 0;
    if (is_over_time_limit(process->in_debt_until, now) || must_rest(walk, now, context->period)) {
        count->ticks++;
        count->too_costly++;
        count->waits_lost += stall != 0;
        return 0;
    }
    begin_sample(context, walk, cpu, config, process, in_kernel);
    if (!in_kernel)
        take_registers(walk, context);
    if (stall)
        sample_stall(walk, pid, now, stall);
    int result = sample_current(walk, pid, now, context->period, 0, 0);
    count->ticks += result != WALK_NO_PHP;
    if (result != WALK_DONE || walk->was_long)
        end_odd_tick(cpu, pid, result, now);
    __u64 length = bpf_ktime_get_ns() - now;
    /* A lone walk that takes this long was stalled, or is limit_long_walks()'s to deal with. */
    int is_spike = length > LONG_WALK_NS && walk->ticks_mark <= now + LONG_WALK_NS / 2;
    add_walk_time(&walk->ticks_mark, A_THIRD, now, now + (is_spike ? LONG_WALK_NS / 2 : length));
    count->run_ns += length;
    return 0;
}
