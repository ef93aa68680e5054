// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The start and end of each request. */
#include "bpf/probes.h"
#include "bpf/rules/facts.h"

#define SIGSTOP 19

/*
 * Only now can the handlers of a process's extensions be found. A command that we launched waits
 * for their probes: see user/target/launch.c.
 */
INLINE void report_start(struct process *process, __u32 pid)
{
    struct probing *settings = array_entry(&probing, 0);
    int is_held = settings && settings->held_pid == pid;
    if (report_process(is_held ? RECORD_HELD : RECORD_STARTED, pid, 1, 0) != 0)
        return;
    process->flags |= PROCESS_HAS_STARTED;
    if (is_held) {
        settings->held_pid = 0;
        bpf_send_signal(SIGSTOP);
    }
}

/* Sends the walk as a sample with the request's endpoint and headers. */
INLINE int send_facts(struct walk *walk, __u32 pid, __u16 phase)
{
    struct sample_header *header = &walk->sample.header;
    header->flags = (header->flags & ~(SAMPLE_BEFORE_SCRIPT | SAMPLE_AFTER_SCRIPT)) | phase;
    walk_headers(walk->slot);
    return send_sample(walk->slot, pid) == WALK_DONE;
}

/* Returns whether user space has been told. */
GLOBAL int open_request(__u32 tid, __u64 now, __u32 is_told)
{
    const struct open_request request = {
        .started = now, .run_delay = run_delay(), .losses = losses_so_far(), .is_told = is_told};
    /* Replacing an entry costs far more than changing it. */
    struct open_request *known = bpf_map_lookup_elem(&open_requests, &tid);
    if (known)
        *known = request;
    else if (bpf_map_update_elem(&open_requests, &tid, &request, BPF_ANY) != 0)
        COUNT(processes_over_limit);
    return (int)is_told;
}

GLOBAL int mark_request(__u32 type, __u32 pid, __u64 now)
{
    const struct config *config = array_entry(&settings, 0);
    const struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (config && process &&
        !send_thread_record(config, type, pid, current_thread_id(config), process, now, 0))
        COUNT(events_lost);
    return 0;
}

SEC("uprobe")
int on_request_start(void *context)
{
    const struct config *config = active_config();
    __u32 pid = config ? current_process_id(config) : 0;
    struct process *process = config ? current_target(config, pid) : 0;
    if (!process)
        return 0;
    if ((config->flags & CONFIG_CALLS) && !(process->flags & PROCESS_HAS_STARTED))
        report_start(process, pid);
    if (!process->engine)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    if (!IS_ON(config, CONFIG_REQUESTS))
        return mark_request(RECORD_REQUEST_START, pid, now);
    struct walk *walk = claim_walk(config, process);
    int is_told =
        walk &&
        walk_current(walk, pid, now, 0, SAMPLE_FACTS | SAMPLE_REQUEST_START, 0) == WALK_DONE &&
        send_facts(walk, pid, SAMPLE_BEFORE_SCRIPT);
    if (walk)
        release_slot(walk->slot);
    if (!open_request(current_thread_id(config), now, is_told))
        mark_request(RECORD_REQUEST_START, pid, now);
    ADD_TO_COUNTER(run_ns, bpf_ktime_get_ns() - now);
    return 0;
}

GLOBAL int send_outcome(__u32 pid, __u64 now, __u32 status, __u64 peak, __u32 is_exit)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    struct outcome_record outcome = {.type = RECORD_OUTCOME,
                                     .is_exit = is_exit,
                                     .pid = pid,
                                     .tid = current_thread_id(config),
                                     .status = status,
                                     .time = now,
                                     .peak_bytes = peak};
    struct open_request *request = open_request_of(config, outcome.tid);
    if (request)
        close_request(request, &outcome);
    if (send_record(config, &outcome, sizeof(outcome)) != 0)
        COUNT(events_lost);
    return 0;
}

SEC("uprobe")
int on_request_end(void *context)
{
    const struct config *config = active_config();
    __u32 pid = config ? current_process_id(config) : 0;
    const struct process *process = config ? current_target(config, pid) : 0;
    if (!process)
        return 0;
    if (!process->engine) {
        ADD_TO_COUNTER(events_lost, IS_ON(config, CONFIG_REQUESTS));
        return 0;
    }
    __u64 now = bpf_ktime_get_ns(), peak = 0;
    if (!IS_ON(config, CONFIG_REQUESTS))
        return mark_request(RECORD_REQUEST_END, pid, now);
    __u32 status = 0;
    struct walk *walk = claim_walk(config, process);
    if (walk && walk_current(walk, pid, now, 0, SAMPLE_FACTS, 0) == WALK_DONE) {
        const struct open_request *request = open_request_of(config, walk->sample.header.tid);
        if (!request || !request->is_told)
            send_facts(walk, pid, SAMPLE_AFTER_SCRIPT);
        status = walk_status(walk->slot);
        peak = walk_peak_memory(walk->slot);
    }
    if (walk)
        release_slot(walk->slot);
    send_outcome(pid, now, status, peak, 0);
    ADD_TO_COUNTER(run_ns, bpf_ktime_get_ns() - now);
    return 0;
}
