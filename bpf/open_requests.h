/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With CONFIG_REQUESTS: a request's totals, which are exact however many samples are lost. */
#pragma once

#include "bpf/maps.h"
#include "bpf/task_fields.h"

/* NULL between requests. */
INLINE struct open_request *open_request_of(const struct config *config, __u32 tid)
{
    struct open_request *request =
        IS_ON(config, CONFIG_REQUESTS) ? bpf_map_lookup_elem(&open_requests, &tid) : 0;
    return request && request->started ? request : 0;
}

/* Unlike our own count, the scheduler's has the time from a wake-up until there is a CPU. */
INLINE __u64 run_delay(void)
{
    struct task_struct *task = current_task();
    return bpf_core_field_exists(task->sched_info) ? BPF_CORE_READ(task, sched_info.run_delay) : 0;
}

INLINE __u64 losses_so_far(void)
{
    const __u64 *losses = array_entry(&call_losses, 0);
    return losses ? *losses : 0;
}

/* Ends the current thread's request. */
INLINE void close_request(struct open_request *request, struct outcome_record *outcome)
{
    __u64 delay = run_delay() - request->run_delay;
    outcome->started = request->started;
    outcome->answered = request->answered;
    outcome->off_cpu_ns = request->off_cpu_ns;
    outcome->runnable_ns = delay > request->preempted_ns ? delay : request->preempted_ns;
    outcome->dropped = request->dropped;
    outcome->has_lost_calls = losses_so_far() != request->losses;
    request->started = 0;
}
