/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs share about tasks. Tasks are passed as integers, as the verifier requires. */
#pragma once

#include "bpf/kernel_port.h"
#include "bpf/task_fields.h"
#include "bpf/walker/port.h"

/* Whether a css_set lies in or below the configured cgroup. */
int is_in_cgroup(__u64 cgroups);
int is_below_cgroup(__u64 cgroup, __u64 id);
/* Sends a process_record about the current task. Returns 0 if the ring took it. */
int report_process(__u32 type, __u32 pid, __u32 wake, __u32 from_exec);
/* The halves of sample_current(), before and after the walk. */
int prepare_sample(walk_handle handle, __u32 pid);
int send_sample(walk_handle handle, __u32 pid);
int meet_process(__u32 pid);
int capture_native(walk_handle handle);

INLINE int has_engine(const struct process *process)
{
    return process->engine && process->engine != ENGINE_REFUSED;
}

INLINE int is_in_scope(const struct config *config, struct process *process,
                       struct task_struct *task)
{
    if (!config->cgroup_id)
        return 1;
    __u64 cgroups = (__u64)BPF_CORE_READ(task, cgroups);
    if (process->cgroups != cgroups) {
        process->in_cgroup = is_in_cgroup(cgroups);
        process->cgroups = cgroups;
    }
    return process->in_cgroup;
}

INLINE __u32 new_serial(void)
{
    return bpf_get_prandom_u32();
}

#define COUNT(counter)                                                                             \
    do {                                                                                           \
        struct counters *counters_ = array_entry(&counters, 0);                                    \
        if (counters_)                                                                             \
            counters_->counter++;                                                                  \
    } while (0)

INLINE void add_process(__u32 pid, const struct process *process)
{
    if (bpf_map_update_elem(&processes, &pid, process, BPF_ANY) != 0)
        COUNT(processes_over_limit);
}

INLINE int send_thread_record(const struct config *config, enum record_type type, __u32 pid,
                              __u32 tid, const struct process *process, __u64 time, __u64 since)
{
    struct thread_record record = {type, 0, pid, tid, process->serial, time, since};
    return send_record(config, &record, sizeof(record)) == 0;
}

/* Readies this CPU's walk for sample_current(). The caller adds the registers. */
INLINE struct walk *begin_sample(void *context, const struct config *config,
                                 const struct process *process, __u32 in_kernel)
{
    __u32 cpu = bpf_get_smp_processor_id();
    struct walk *walk = port_walk(cpu);
    if (!walk)
        return 0;
    walk->slot = cpu;
    walk->config = *config;
    walk->process = *process;
    struct native_record *native =
        config->flags & CONFIG_NATIVE ? array_entry(&native_stacks, cpu) : 0;
    if (native) {
        long size =
            in_kernel ? bpf_get_stack(context, native->kernel, sizeof(native->kernel), 0) : 0;
        native->kernel_frames = size > 0 ? (__u64)size / 8 : 0;
    }
    return walk;
}

/* Walks the current task and sends its sample. Returns an enum walk_result. */
INLINE int sample_current(walk_handle handle, __u32 pid)
{
    int result = prepare_sample(handle, pid);
    if (result == WALK_DONE)
        result = walk_stack(handle);
    return result == WALK_DONE ? send_sample(handle, pid) : result;
}

/*
 * A forged stack can take milliseconds to walk, with interrupts off. Each long walk puts its
 * process in debt for ten times as long, and past a little debt it is not walked: that holds it to
 * a tenth.
 */
#define LONG_WALK_NS 1000000
#define DEBT_FACTOR 10
#define MOST_DEBT_NS 200000000

INLINE int is_too_costly(const struct process *process, __u64 now)
{
    return process->in_debt_until > now + MOST_DEBT_NS;
}

INLINE void charge_walk(struct process *process, const struct walk *walk, __u64 start)
{
    __u64 took = walk->was_long ? bpf_ktime_get_ns() - start : 0;
    if (took > LONG_WALK_NS)
        process->in_debt_until =
            (process->in_debt_until > start ? process->in_debt_until : start) + DEBT_FACTOR * took;
}
