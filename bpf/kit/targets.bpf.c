// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which tasks are sampled, and where their PHP lies. */
#include "bpf/kit/kit.h"

#define MAX_GENERATIONS 32

char program_license[] SEC("license") = "Dual MIT/GPL";

INLINE int is_fork(const struct capture *wanted, struct mm_struct *memory)
{
    return BPF_CORE_READ(memory, start_stack) == wanted->start_stack &&
           BPF_CORE_READ(memory, start_code) == wanted->start_code;
}

/* Overlay file systems may add high bits to the inode numbers that user space sees. */
INLINE int runs_program(const struct capture *wanted, struct mm_struct *memory)
{
    struct inode *inode = BPF_CORE_READ(memory, exe_file, f_inode);
    return wanted->program_size && (__u32)BPF_CORE_READ(inode, i_ino) == wanted->program_inode &&
           (__u64)BPF_CORE_READ(inode, i_size) == wanted->program_size &&
           BPF_CORE_READ(memory, start_code); /* 0 part-way through an exec */
}

GLOBAL int is_target(__u64 address)
{
    const struct capture *wanted = array_entry(&capture, 0);
    struct task_struct *task = (struct task_struct *)address;
    if (!wanted || !wanted->pid || (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING)))
        return 0;
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    if (!is_fork(wanted, memory) && !runs_program(wanted, memory))
        return 0;
    NO_UNROLL
    for (int i = 0; i < MAX_GENERATIONS && BPF_CORE_READ(task, pid); i++) {
        if (process_id(&wanted->config, task) == wanted->pid)
            return 1;
        task = BPF_CORE_READ(task, real_parent);
    }
    return 0;
}

GLOBAL int begin_walk(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    const struct capture *wanted = array_entry(&capture, 0);
    const struct engine *loaded = array_entry(&engine, 0);
    if (!walk || !wanted || !loaded)
        return -1;
    struct task_struct *task = (struct task_struct *)address;
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    walk->slot = handle;
    walk->config = wanted->config;
    walk->config.cache_mask = CACHE_BUCKETS / 2 - 1;
    walk->config.id_shift = SLOT_BITS;
    bpf_probe_read_kernel(&walk->engine, sizeof(*loaded), loaded);

    struct process *process = &walk->process;
    process->flags = PROCESS_PROBED | (wanted->has_jit ? PROCESS_HAS_JIT : 0);
    process->tls = wanted->tls;
    process->lineage = BPF_CORE_READ(memory, start_stack);
    process->bias = is_fork(wanted, memory)
                        ? wanted->bias
                        : BPF_CORE_READ(memory, start_code) - wanted->program_start_code;
    walk->thread_pointer = thread_pointer_of(task);
    __builtin_memset(walk->registers, 0, sizeof(walk->registers));
    walk->sample.header = (struct sample_header){
        .pid = BPF_CORE_READ(task, tgid),
        .tid = BPF_CORE_READ(task, pid),
        .serial = TASK_READ(task, start_time) ^ process->lineage,
        .time = bpf_ktime_get_ns(),
    };
    return 0;
}
