// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Probes that fire only in a request that fails, or that answers its client early. */
#include "bpf/paging.h"
#include "bpf/rules/facts.h"

#define E_ERROR 1

/* `is_uncaught` is a constant, as only the other program may sleep. */
INLINE int report_failure(int is_uncaught, __u64 exception, int is_delayed)
{
    const struct config *config = active_config();
    __u32 pid = config ? current_process_id(config) : 0;
    struct process *process = config ? current_target(config, pid) : 0;
    if (!process || !process->engine)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    struct walk *walk =
        is_over_time_limit(process->in_debt_until, now) ? 0 : claim_walk(config, process);
    if (!walk) {
        COUNT(events_lost);
        return 0;
    }
    int result = is_uncaught ? walk_current(walk, pid, now, 0, SAMPLE_FACTS, 0)
                             : walk_with_paging(walk, pid, now, SAMPLE_FACTS);
    if (result == WALK_DONE &&
        (is_uncaught ? walk_exception(walk->slot, exception)
                     : walk_fatal_error(walk->slot, is_delayed)) &&
        send_sample(walk->slot, pid) != WALK_DONE)
        COUNT(events_lost);
    limit_long_walks(process, walk, now);
    release_slot(walk->slot);
    return 0;
}

/* On zend_exception_error(exception, severity). */
SEC("uprobe")
int on_uncaught(struct probe_context *context)
{
    __u64 exception = context->registers[REGISTER_FIRST_ARGUMENT];
    return context->registers[REGISTER_SECOND_ARGUMENT] & E_ERROR ? report_failure(1, exception, 0)
                                                                  : 0;
}

/*
 * On _zend_bailout(file, line), by which PHP leaves a script after a fatal error. Its stack is
 * still there, unless the error was put off by zend_mm_delayed_verror(format, arguments): so on
 * that too. A second program would take as long again to load, and no line is as large as a stack's
 * address.
 */
SEC("uprobe")
int on_bailout(struct probe_context *context)
{
    return report_failure(0, 0, context->registers[REGISTER_SECOND_ARGUMENT] >> 32 != 0);
}

/* On fastcgi_finish_request(). */
SEC("uprobe")
int on_answer(struct probe_context *context)
{
    const struct config *config = active_config();
    struct open_request *request = config ? open_request_of(config, current_thread_id(config)) : 0;
    if (request && !request->answered)
        request->answered = bpf_ktime_get_ns();
    return 0;
}
