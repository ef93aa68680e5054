// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counts calls, at the entry of an internal function's handler. */
#include "bpf/paging.h"
#include "bpf/rules/values.h"

const volatile __u32 may_sleep = 0;

/* One handler may go on into another, or be wrapped by an extension: only the first counts. */
INLINE int is_own_handler(struct walk *walk, __u64 frame, __u64 address)
{
    const struct value_layout *layout = port_value_layout(walk);
    const struct engine *engine = array_entry(&engines, walk->process.engine);
    if (!layout || !engine)
        return 0;
    __u64 func = read_field(walk, frame, engine->layout.frame_func);
    /* A closure made from a function has a handler that only passes the call on. */
    return read_field(walk, func, layout->func_handler) == address ||
           (read_field(walk, func, engine->layout.func_flags) & engine->layout.acc_closure);
}

SEC("uprobe")
int on_call(struct probe_context *context)
{
    const struct config *config = active_config();
    if (!config)
        return 0;
    __u32 pid = current_process_id(config);
    __u64 now = bpf_ktime_get_ns(), address = context->registers[REGISTER_IP];
    int is_over = is_too_frequent(pid, address, now, MAX_CALLS_PER_S);
    struct process *process = current_target(config, pid);
    if (!process)
        return 0;
    if (is_over || !process->engine || is_over_time_limit(process->in_debt_until, now))
        return lose_call();
    struct walk *walk = claim_walk(config, process);
    if (!walk)
        return lose_call();
    if (is_own_handler(walk, context->registers[REGISTER_FIRST_ARGUMENT], address)) {
        if (walk_with_paging(walk, pid, now, SAMPLE_CALL) != WALK_DONE ||
            send_with_variables(walk, pid) != WALK_DONE)
            lose_call();
        limit_long_walks(process, walk, now);
    }
    release_slot(walk->slot);
    ADD_TO_COUNTER(run_ns, bpf_ktime_get_ns() - now);
    return 0;
}
