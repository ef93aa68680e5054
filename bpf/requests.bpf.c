// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The start and end of each request, for --slower-than and --calls. */
#include "bpf/tasks.h"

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

INLINE int mark_request(enum record_type type)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    __u32 pid = current_process_id(config);
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process || !is_in_wanted_cgroup(config, process, current_task()))
        return 0;
    if (type == RECORD_REQUEST_START && (config->flags & CONFIG_CALLS) &&
        !(process->flags & PROCESS_HAS_STARTED))
        report_start(process, pid);
    if (has_engine(process) && !send_thread_record(config, type, pid, current_thread_id(config),
                                                   process, bpf_ktime_get_ns(), 0))
        COUNT(events_lost);
    return 0;
}

SEC("uprobe")
int on_request_start(void *context)
{
    return mark_request(RECORD_REQUEST_START);
}

SEC("uprobe")
int on_request_end(void *context)
{
    return mark_request(RECORD_REQUEST_END);
}
