// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* PIDs as phpperf sees them, when it runs in a PID namespace. */
#include "bpf/task_fields.h"

#define MAX_NAMESPACE_DEPTH 8

GLOBAL int id_in_namespace(__u64 task_address, __u32 namespace, __u32 of_process)
{
    struct task_struct *task = (struct task_struct *)task_address;
    if (of_process)
        task = BPF_CORE_READ(task, group_leader);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 levels = BPF_CORE_READ(pid, level);
    const char *numbers = __builtin_preserve_access_index((const char *)&pid->numbers);
    NO_UNROLL
    for (__u32 level = 1; level <= MAX_NAMESPACE_DEPTH && level <= levels; level++) {
        struct upid *number = (struct upid *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}
