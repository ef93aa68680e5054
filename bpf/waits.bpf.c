// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Time off the CPU: the stack of a thread as it leaves, and the time at which it comes back. */
#include "bpf/stalls.h"
#include "bpf/strangers.h"
#include "bpf/tasks.h"
#include "bpf/walker/cache.h"

/*
 * Thinning bounds the cost of a target that switches very often. Within an interval, the chance
 * that a wait is walked halves after each few walks of the same thread at the same system call, and
 * after each many on the CPU. Each new interval takes back a few of a thread's halvings, and all of
 * the CPU's. The chance is fixed before the wait's length is known, and user space divides by it,
 * so shares stay unbiased.
 */
#define INTERVAL_NS 40000000
#define SYSCALL_COUNTERS 64
#define SYSCALL_WALKS_PER_HALVING 8
#define WALKS_WITH_CALLS 64 /* in its place: a request's queries all wait at one system call */
#define HALVINGS_TAKEN_BACK 3
#define CPU_WALKS_PER_HALVING 256
#define MAX_THINNING 20

struct thinning {
    __u64 draws;      /* of random numbers; the kernel's take a call each */
    __u64 quick_runs; /* of the hook, between strangers */
    __u64 interval_start;
    __u64 cpu_walks;
    __u8 syscall_walks[SYSCALL_COUNTERS];
};

MAP(PERCPU_ARRAY, thinnings, __u32, struct thinning, 1);

INLINE __u64 system_call_address(void)
{
    if (HAS_TYPED_TASK)
        return saved_user_registers()[REGISTER_IP];
    __u64 ip = 0;
    bpf_probe_read_kernel(&ip, sizeof(ip), saved_user_registers() + REGISTER_IP);
    return ip;
}

/* Starting again from every wait would spend most walks on waits that weigh next to nothing. */
GLOBAL int begin_interval(__u64 now, __u32 per_halving)
{
    struct thinning *state = array_entry(&thinnings, 0);
    if (!state)
        return 0;
    __u64 back = (now - state->interval_start) / INTERVAL_NS * HALVINGS_TAKEN_BACK * per_halving;
    state->interval_start = now;
    state->cpu_walks = 0;
    NO_UNROLL
    for (int i = 0; i < SYSCALL_COUNTERS; i++)
        state->syscall_walks[i] =
            state->syscall_walks[i] > back ? state->syscall_walks[i] - back : 0;
    return 0;
}

INLINE int should_walk(const struct config *config, struct thread *thread, __u32 tid, __u64 now)
{
    struct thinning *state = array_entry(&thinnings, 0);
    if (!state)
        return 0;
    int has_markers = (config->flags & (CONFIG_CALLS | CONFIG_NO_MARKERS)) == CONFIG_CALLS;
    __u32 per_halving = has_markers ? WALKS_WITH_CALLS : SYSCALL_WALKS_PER_HALVING;
    if (now - state->interval_start > INTERVAL_NS)
        begin_interval(now, per_halving);
    __u64 place = (system_call_address() + tid) * 0x9e3779b97f4a7c15ULL >> 32;
    __u8 *syscall_walks = &state->syscall_walks[place % SYSCALL_COUNTERS];
    __u64 thinning = state->cpu_walks / CPU_WALKS_PER_HALVING + *syscall_walks / per_halving;
    thread->thinning = thinning < MAX_THINNING ? thinning : MAX_THINNING;
    struct counters *count = thinning ? array_entry(&counters, 0) : 0;
    if (count)
        count->waits_thinned++;
    if (mix(mix(config->seed, now), ++state->draws) & ((1U << thread->thinning) - 1))
        return 0;
    *syscall_walks += *syscall_walks < 255;
    state->cpu_walks++;
    return 1;
}

INLINE int is_runnable(void)
{
    /* A vendor's kernel may have the one without the other. */
    if (HAS_TYPED_TASK && bpf_core_field_exists(struct task_struct, __state))
        return bpf_get_current_task_btf()->__state == 0;
    struct task_struct *task = current_task();
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state) == 0;
    return BPF_CORE_READ((struct task_struct___5_10 *)task, state) == 0;
}

INLINE int is_exiting(void)
{
    return PF_EXITING & (HAS_TYPED_TASK ? bpf_get_current_task_btf()->flags
                                        : BPF_CORE_READ(current_task(), flags));
}

INLINE struct thread *find_thread(__u32 tid, __u32 pid)
{
    const struct thread fresh = {.pid = pid};
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread)
        return thread;
    if (bpf_map_update_elem(&threads, &tid, &fresh, BPF_ANY) != 0)
        COUNT(waits_lost);
    return bpf_map_lookup_elem(&threads, &tid);
}

/* Returns whether user space is to hear of it. */
INLINE int end_wait(const struct config *config, struct thread *thread, __u32 tid, __u64 now)
{
    __u64 since = thread->waiting_since;
    thread->waiting_since = 0;
    struct open_request *request = open_request_of(config, tid);
    if (request) {
        request->off_cpu_ns += now - since;
        request->preempted_ns += thread->runnable ? now - since : 0;
    }
    /* User space reads a long wait's stack from outside, if thinning has passed it over. */
    return thread->reported || (thread->thinning && now - since >= LONG_WAIT_NS);
}

GLOBAL int take_cpu(__u64 next, __u64 now)
{
    struct task_struct *task = (struct task_struct *)next;
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    __u64 era = stranger_era();
    if (is_stranger(next, era)) {
        set_stall_clock(config, 0);
        return 0;
    }
    __u32 tid = thread_id(config, task);
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    __u64 since = thread ? thread->waiting_since : 0;
    if (since && !end_wait(config, thread, tid, now)) {
        set_stall_clock(config, now);
        return 0;
    }
    __u32 pid = process_id(config, task);
    const struct process *process = pid ? bpf_map_lookup_elem(&processes, &pid) : 0;
    if (!process || !has_engine(process)) {
        remember_stranger(next, era);
        set_stall_clock(config, 0);
        return 0;
    }
    set_stall_clock(config, now);
    if (thread ? !since : (BPF_CORE_READ(task, flags) & PF_EXITING) || !find_thread(tid, pid))
        return 0;
    if (!send_thread_record(config, RECORD_WAKE, pid, tid, process, now, since))
        COUNT(waits_lost);
    return 0;
}

/*
 * A kernel can leave a switch out, so that a thread runs while we think that it waits. The
 * scheduler knows how long it has run since it came back, unless it is a real-time thread.
 */
GLOBAL int end_unseen_wait(__u64 since, __u64 now)
{
    struct task_struct *task = current_task();
    const struct config *config = array_entry(&settings, 0);
    __u64 ran =
        BPF_CORE_READ(task, se.sum_exec_runtime) - BPF_CORE_READ(task, se.prev_sum_exec_runtime);
    if (!config || ran >= now - since) {
        COUNT(waits_lost);
        return 0;
    }
    take_cpu((__u64)task, now - ran);
    set_stall_clock(config, 0); /* its ticks have come since */
    return 0;
}

/* Returns whether it walked the stack. */
INLINE int leave_cpu(struct bpf_raw_tracepoint_args *context, const struct config *config,
                     __u64 now)
{
    __u64 era = stranger_era();
    if (is_stranger(context->args[1], era))
        return 0;
    __u32 pid = current_process_id(config);
    struct process *process = pid ? bpf_map_lookup_elem(&processes, &pid) : 0;
    if (!process || !has_engine(process)) {
        remember_stranger(context->args[1], era);
        return 0;
    }
    if (!is_in_wanted_cgroup(config, process, (struct task_struct *)context->args[1]) ||
        is_exiting())
        return 0;
    __u32 tid = current_thread_id(config);
    struct thread *thread = find_thread(tid, pid);
    if (!thread)
        return 0;
    if (thread->waiting_since)
        end_unseen_wait(thread->waiting_since, now);
    thread->reported = 0;
    thread->runnable = (__u8)context->args[0] || is_runnable(); /* args[0]: preempted */
    int wanted = should_walk(config, thread, tid, now);
    thread->waiting_since = now;
    __u64 stall = measure_stall(config, now, 0);
    if (!wanted && !stall)
        return 0;
    if (is_over_time_limit(process->in_debt_until, now)) {
        COUNT(waits_lost);
        thread->thinning = 0; /* nor is it read from outside */
        return 0;
    }
    __u32 cpu = bpf_get_smp_processor_id();
    struct walk *walk = port_walk(cpu);
    if (!walk)
        return 0;
    begin_sample(context, walk, cpu, config, process, 1);
    load_saved_registers(walk);
    if (stall)
        sample_stall(walk, pid, now, stall);
    if (wanted)
        thread->reported =
            sample_wait(walk, pid, now, thread->runnable ? SAMPLE_RUNNABLE : 0, thread->thinning);
    if (thread->reported)
        thread->waiting_since = walk->sample.header.time;
    limit_long_walks(process, walk, now);
    return 1;
}

/* One run in this many is timed, for the agent's CPU budget. */
#define TIMED_RUNS 16
#define TIMED_QUICK_RUNS 128

/* Such a run reads no clock, so now and then its look-ups are repeated between two readings. */
INLINE void time_quick_run(__u64 task)
{
    struct thinning *state = array_entry(&thinnings, 0);
    if (!state || ++state->quick_runs % TIMED_QUICK_RUNS)
        return;
    __u64 start = bpf_ktime_get_ns();
    if (is_stranger(task, stranger_era()))
        ADD_TO_COUNTER(run_ns, TIMED_QUICK_RUNS * (bpf_ktime_get_ns() - start));
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    __u64 era = stranger_era();
    if (is_stranger(context->args[1], era) && is_stranger(context->args[2], era)) {
        time_quick_run(context->args[2]);
        return 0;
    }
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    __u64 now = bpf_ktime_get_ns();
    int has_walked = leave_cpu(context, config, now);
    take_cpu(context->args[2], has_walked ? bpf_ktime_get_ns() : now);
    if (mix(config->seed, now) % TIMED_RUNS == 0)
        ADD_TO_COUNTER(run_ns, TIMED_RUNS * (bpf_ktime_get_ns() - now));
    return 0;
}
