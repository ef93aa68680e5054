// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Time off the CPU: the stack of a thread as it leaves, and the time at which it comes back. */
#include "bpf/stalls.h"
#include "bpf/tasks.h"

/*
 * Thinning bounds the cost of a target that switches very often. Within an interval, the chance
 * that a wait is walked halves after each few walks of the same thread at the same system call, and
 * after each many on the CPU. The chance is fixed before the wait's length is known, and user space
 * divides by it, so shares stay unbiased.
 */
#define INTERVAL_NS 40000000
#define SYSCALL_COUNTERS 64
#define SYSCALL_WALKS_PER_HALVING 8
#define WALKS_WITH_CALLS 64 /* in its place: a request's queries all wait at one system call */
#define CPU_WALKS_PER_HALVING 256
#define MAX_THINNING 20

struct thinning {
    __u64 interval_start;
    __u64 cpu_walks;
    __u8 syscall_walks[SYSCALL_COUNTERS];
};

MAP(PERCPU_ARRAY, thinnings, __u32, struct thinning, 1);

INLINE int should_walk(const struct config *config, struct thread *thread, __u32 tid, __u64 now)
{
    struct thinning *state = array_entry(&thinnings, 0);
    if (!state)
        return 0;
    if (now - state->interval_start > INTERVAL_NS) {
        __builtin_memset(state, 0, sizeof(*state));
        state->interval_start = now;
    }
    __u64 ip = 0;
    bpf_probe_read_kernel(&ip, sizeof(ip), saved_user_registers() + REGISTER_IP);
    __u8 *syscall_walks =
        &state->syscall_walks[((ip + tid) * 0x9e3779b97f4a7c15ULL >> 32) % SYSCALL_COUNTERS];
    __u32 per_halving = config->flags & CONFIG_CALLS ? WALKS_WITH_CALLS : SYSCALL_WALKS_PER_HALVING;
    __u64 thinning = *syscall_walks / per_halving + state->cpu_walks / CPU_WALKS_PER_HALVING;
    thread->thinning = thinning < MAX_THINNING ? thinning : MAX_THINNING;
    if (thinning)
        COUNT(waits_thinned);
    if (bpf_get_prandom_u32() & ((1U << thread->thinning) - 1))
        return 0;
    *syscall_walks += *syscall_walks < 255;
    state->cpu_walks++;
    return 1;
}

INLINE int is_runnable(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state) == 0;
    return BPF_CORE_READ((struct task_struct___5_10 *)task, state) == 0;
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

INLINE void leave_cpu(struct bpf_raw_tracepoint_args *context, const struct config *config)
{
    struct task_struct *task = current_task();
    __u32 pid = current_process_id(config);
    struct process *process = pid ? bpf_map_lookup_elem(&processes, &pid) : 0;
    if (!process || !has_engine(process) || !is_in_wanted_cgroup(config, process, task) ||
        (BPF_CORE_READ(task, flags) & PF_EXITING))
        return;
    __u32 tid = current_thread_id(config);
    struct thread *thread = find_thread(tid, pid);
    if (!thread)
        return;
    __u64 now = bpf_ktime_get_ns();
    thread->reported = 0;
    thread->runnable = (__u8)context->args[0] || is_runnable(task); /* args[0]: preempted */
    int wanted = should_walk(config, thread, tid, now);
    thread->waiting_since = now;
    __u64 stall = measure_stall(config, now, 0);
    if (!wanted && !stall)
        return;
    if (is_over_time_limit(process->in_debt_until, now)) {
        COUNT(waits_lost);
        thread->thinning = 0; /* nor is it read from outside */
        return;
    }
    struct walk *walk = begin_sample(context, bpf_get_smp_processor_id(), config, process, 1);
    if (!walk)
        return;
    load_saved_registers(walk);
    if (stall)
        sample_stall(walk, pid, now, stall);
    if (wanted)
        thread->reported =
            sample_wait(walk, pid, now, thread->runnable ? SAMPLE_RUNNABLE : 0, thread->thinning);
    limit_long_walks(process, walk, now);
}

GLOBAL int take_cpu(__u64 next)
{
    struct task_struct *task = (struct task_struct *)next;
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    __u32 pid = process_id(config, task);
    const struct process *process = pid ? bpf_map_lookup_elem(&processes, &pid) : 0;
    if (!process || !has_engine(process)) {
        set_stall_clock(config, 0);
        return 0;
    }
    __u32 tid = thread_id(config, task);
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    __u64 now = bpf_ktime_get_ns(), since = 0;
    set_stall_clock(config, now);
    if (thread) {
        since = thread->waiting_since;
        thread->waiting_since = 0;
        struct open_request *request = since ? open_request_of(config, tid) : 0;
        if (request) {
            request->off_cpu_ns += now - since;
            request->preempted_ns += thread->runnable ? now - since : 0;
        }
        /* User space reads a long wait's stack from outside, if thinning has passed it over. */
        if (!since || !(thread->reported || (thread->thinning && now - since >= LONG_WAIT_NS)))
            return 0;
    } else if ((BPF_CORE_READ(task, flags) & PF_EXITING) || !find_thread(tid, pid)) {
        return 0;
    }
    if (!send_thread_record(config, RECORD_WAKE, pid, tid, process, now, since))
        COUNT(waits_lost);
    return 0;
}

/* One run in this many is timed, for the agent's CPU budget. */
#define TIMED_RUNS 16

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    /* Every switch of the host comes here, and for most the look-ups are the whole cost. */
    __u64 start = bpf_get_prandom_u32() % TIMED_RUNS ? 0 : bpf_ktime_get_ns();
    leave_cpu(context, config);
    take_cpu(context->args[2]);
    if (start)
        ADD_TO_COUNTER(run_ns, TIMED_RUNS * (bpf_ktime_get_ns() - start));
    return 0;
}
