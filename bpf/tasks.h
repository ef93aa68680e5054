/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs share about tasks. Tasks are passed as integers, as the verifier requires. */
#pragma once

#include "bpf/kernel_port.h"
#include "bpf/open_requests.h"
#include "bpf/recent_processes.h"
#include "bpf/task_fields.h"
#include "bpf/time_limit.h"
#include "bpf/walker/port.h"

/* Whether a css_set lies in or below the configured cgroup. */
int is_in_cgroup(__u64 cgroups);
int is_below_cgroup(__u64 cgroup, __u64 id);
/* Sends a process_record about the current task. Returns 0 if the ring took it. */
int report_process(__u32 type, __u32 pid, __u32 wake, __u32 from_exec);
/* What only some walks need first. Returns an enum walk_result. */
int prepare_sample(walk_handle handle);
int send_sample(walk_handle handle, __u32 pid);
/* Ends the current thread's request. */
int send_outcome(__u32 pid, __u64 now, __u32 status, __u64 peak, __u32 is_exit);
int capture_native(walk_handle handle);
int send_values(walk_handle handle);
int send_variables(walk_handle handle);

INLINE int has_engine(const struct process *process)
{
    return process->engine && process->engine != ENGINE_REFUSED;
}

INLINE int is_in_wanted_cgroup(const struct config *config, struct process *process,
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

/* Atomic, as a tick may interrupt a uprobe that counts. */
#define ADD_TO_COUNTER(counter, amount)                                                            \
    do {                                                                                           \
        struct counters *counters_ = array_entry(&counters, 0);                                    \
        if (counters_)                                                                             \
            __sync_fetch_and_add(&counters_->counter, amount);                                     \
    } while (0)
#define COUNT(counter) ADD_TO_COUNTER(counter, 1)

INLINE void add_process(__u32 pid, const struct process *process)
{
    if (bpf_map_update_elem(&processes, &pid, process, BPF_ANY) != 0)
        COUNT(processes_over_limit);
    note_change(pid);
}

INLINE int send_thread_record(const struct config *config, enum record_type type, __u32 pid,
                              __u32 tid, const struct process *process, __u64 time, __u64 since)
{
    struct thread_record record = {.type = type,
                                   .pid = pid,
                                   .tid = tid,
                                   .serial = process->serial,
                                   .time = time,
                                   .waiting_since = since};
    return send_record(config, &record, sizeof(record)) == 0;
}

/* Readies a slot's walk for sample_current(). The caller adds the registers. */
INLINE void begin_sample(void *context, struct walk *walk, __u32 slot, const struct config *config,
                         const struct process *process, __u32 in_kernel)
{
    walk->slot = slot;
    walk->config = *config;
    walk->process = *process;
    struct native_record *native =
        IS_ON(config, CONFIG_NATIVE) ? array_entry(&native_stacks, slot) : 0;
    if (native) {
        long size =
            in_kernel ? bpf_get_stack(context, native->kernel, sizeof(native->kernel), 0) : 0;
        native->kernel_frames = size > 0 ? (__u64)size / 8 : 0;
    }
}

/* Returns an enum walk_result. */
INLINE int walk_current(struct walk *walk, __u32 pid, __u64 time, __u32 period_ns, __u16 flags,
                        __u8 thinning)
{
    struct sample_header *header = &walk->sample.header;
    header->time = time;
    header->period_ns = period_ns;
    header->flags = flags;
    header->thinning = thinning;
    header->cpu = walk->slot;
    header->pid = pid;
    header->serial = walk->process.serial;
    header->tid = current_thread_id(&walk->config);
    walk->sent_bytes = 0;
    int is_ready = walk->engine_key == walk->config.seed + walk->process.engine &&
                   walk->engine.threading == THREADING_NONE;
    if (!is_ready && prepare_sample(walk->slot) != WALK_DONE)
        return WALK_UNREADABLE;
    int result = walk_stack(walk->slot);
    if (PORT_WANTS_CALLS(walk) && result == WALK_DONE)
        walk_values(walk->slot);
    return result;
}

/* For a sample that can have labels. The programs that send only facts do without this code. */
INLINE int send_with_variables(struct walk *walk, __u32 pid)
{
    if (PORT_WANTS_VARIABLES(walk) && send_variables(walk->slot) != 0)
        return WALK_RING_FULL;
    return send_sample(walk->slot, pid);
}

/* Walks the current task and sends its sample. */
INLINE int sample_current(struct walk *walk, __u32 pid, __u64 time, __u32 period_ns, __u16 flags,
                          __u8 thinning)
{
    int result = walk_current(walk, pid, time, period_ns, flags, thinning);
    if (result != WALK_DONE)
        return result;
    if ((walk->sample.header.flags & SAMPLE_JIT) && IS_ON(&walk->config, CONFIG_LINES))
        walk_trace(walk->slot);
    return send_with_variables(walk, pid);
}

/* Returns whether the wait's stack was sent. */
INLINE int sample_wait(struct walk *walk, __u32 pid, __u64 since, __u16 flags, __u8 thinning)
{
    int result = sample_current(walk, pid, since, 0, SAMPLE_WAIT | flags, thinning);
    if (result != WALK_DONE && result != WALK_NO_PHP && result != WALK_IDLE)
        COUNT(waits_lost);
    return result == WALK_DONE;
}

/* A forged stack can take milliseconds, with interrupts off. */
#define LONG_WALK_NS 1000000

INLINE void limit_long_walks(struct process *process, const struct walk *walk, __u64 start)
{
    __u64 end = walk->was_long ? bpf_ktime_get_ns() : start;
    if (end - start > LONG_WALK_NS) {
        add_walk_time(&process->in_debt_until, A_TENTH, start, end);
        note_change(walk->sample.header.pid);
    }
}
