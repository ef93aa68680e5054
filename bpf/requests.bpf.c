// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The start and end of each request, for --slower-than. */
#include "bpf/tasks.h"

INLINE int mark_request(enum record_type type)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config || !(config->flags & CONFIG_ACTIVE))
        return 0;
    __u32 pid = current_process_id(config);
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (process && has_engine(process) && is_in_wanted_cgroup(config, process, current_task()) &&
        !send_thread_record(config, type, pid, current_thread_id(config), process,
                            bpf_ktime_get_ns(), 0))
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
