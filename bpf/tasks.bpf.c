// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A task's cgroup, and telling user space about its process. */
#include "bpf/tasks.h"

#define MAX_CGROUP_HIERARCHIES 20
#define MAX_CGROUP_DEPTH 32

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 possible_flags = ~CONFIG_VARIABLES; /* see no_variables.c */

GLOBAL int is_below_cgroup(__u64 cgroup_address, __u64 id)
{
    struct cgroup *cgroup = (struct cgroup *)cgroup_address;
    NO_UNROLL
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == id)
            return 1;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return 0;
}

/* The helpers for this know only cgroup v2, so follow the task's links to each hierarchy. */
GLOBAL int is_in_cgroup(__u64 cgroups)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    struct list_head *head =
        __builtin_preserve_access_index(&((struct css_set *)cgroups)->cgrp_links);
    struct list_head *node = BPF_CORE_READ(head, next);
    NO_UNROLL
    for (int i = 0; i < MAX_CGROUP_HIERARCHIES && node != head; i++) {
        struct cgrp_cset_link *link =
            (void *)((char *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
        struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
        if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == config->cgroup_hierarchy)
            return is_below_cgroup((__u64)cgroup, config->cgroup_id);
        node = BPF_CORE_READ(node, next);
    }
    return 0;
}

GLOBAL int report_process(__u32 type, __u32 pid, __u32 wake, __u32 from_exec)
{
    const struct config *config = array_entry(&settings, 0);
    const struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!config || !process)
        return -1;
    struct process_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record) {
        COUNT(events_lost);
        return -1;
    }
    struct task_struct *task = current_task();
    __builtin_memset(record, 0, sizeof(*record));
    record->type = type;
    record->from_exec = from_exec;
    record->pid = pid;
    record->tid = current_thread_id(config);
    record->parent = process_id(config, BPF_CORE_READ(task, real_parent));
    record->serial = process->serial;
    record->engine = process->engine;
    record->bias = process->bias;
    record->lineage = process->lineage;
    if (from_exec)
        file_key_of(task, &record->file);
    if (type == RECORD_PROCESS)
        bpf_probe_read_user_str(record->title, sizeof(record->title),
                                (const void *)BPF_CORE_READ(task, mm, arg_start));
    bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}
