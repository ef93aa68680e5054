// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Follows fork, exec and exit, so that a new process of a known binary is sampled at once. */
#include "bpf/strangers.h"
#include "bpf/tasks.h"

INLINE void remove_process(__u32 pid)
{
    if (bpf_map_delete_elem(&processes, &pid) == 0)
        note_change(pid);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    const struct config *config = array_entry(&settings, 0);
    struct task_struct *child = (struct task_struct *)context->args[1];
    forget_stranger((__u64)child);
    if (!config || BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
        return 0;
    __u32 parent_pid = current_process_id(config), pid = process_id(config, child);
    const struct process *parent = bpf_map_lookup_elem(&processes, &parent_pid);
    if (!parent || !pid || ((config->flags & CONFIG_ALL) && !parent->engine)) {
        /* In case the last holder of this PID was entered just as it ended. */
        remove_process(pid);
        return 0;
    }
    struct process process = *parent;
    process.serial = new_serial();
    process.announced = process.probe_asked = 0;
    process.unknown_ticks = 0;
    process.flags &= ~(PROCESS_SEEN_FROM_EXEC | PROCESS_HAS_STARTED);
    add_process(pid, &process);
    if (IS_ON(config, CONFIG_REQUESTS) && has_engine(&process)) {
        const struct open_request *request = open_request_of(config, current_thread_id(config));
        if (!send_thread_record(config, RECORD_FORK, pid, pid, &process, bpf_ktime_get_ns(),
                                request ? request->started : 0))
            COUNT(events_lost);
    }
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    __u32 pid = current_process_id(config);
    const struct process *before = bpf_map_lookup_elem(&processes, &pid);
    if (!pid || (!before && !(config->flags & CONFIG_ALL)))
        return 0;
    if (before && before->engine)
        report_process(RECORD_EXIT, pid, 0, 0);

    struct task_struct *task = current_task();
    struct file_key key = {0};
    file_key_of(task, &key);
    const struct binary *binary = bpf_map_lookup_elem(&binaries, &key);
    struct process process = {
        .serial = new_serial(),
        .flags = PROCESS_SEEN_FROM_EXEC,
        .lineage = BPF_CORE_READ(task, mm, start_stack),
    };
    if (binary) {
        process.engine = binary->engine;
        process.bias = BPF_CORE_READ(task, mm, start_code) - binary->start_code;
        process.tls = binary->tls;
    }
    int wanted = is_in_wanted_cgroup(config, &process, task);
    add_process(pid, &process);
    forget_stranger((__u64)task);
    if (!binary && wanted)
        report_process(RECORD_EXAMINE, pid, 1, 1);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    __u32 pid = current_process_id(config), tid = current_thread_id(config);
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process)
        return 0;
    bpf_map_delete_elem(&threads, &tid);
    if (IS_ON(config, CONFIG_REQUESTS)) {
        if (open_request_of(config, tid))
            send_outcome(pid, bpf_ktime_get_ns(), BPF_CORE_READ(current_task(), exit_code), 0, 1);
        bpf_map_delete_elem(&open_requests, &tid);
    }
    if (BPF_CORE_READ(current_task(), signal, live.counter)) {
        if (process->announced && !send_thread_record(config, RECORD_THREAD_EXIT, pid, tid, process,
                                                      bpf_ktime_get_ns(), 0))
            COUNT(events_lost);
        return 0;
    }
    /* A tick can interrupt this, and must not send a sample after the exit. */
    process->lineage = 0;
    note_change(pid);
    if (process->engine)
        report_process(RECORD_EXIT, pid, 0, 0);
    remove_process(pid);
    return 0;
}
