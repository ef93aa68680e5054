/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the kernel's task_struct. Nothing here uses a map. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/walker/walk.h"
#include "vmlinux/vmlinux.h"

/* The id of a task or of its process in our PID namespace, or 0 if it has none there. */
int id_in_namespace(__u64 task, __u32 namespace, __u32 of_process);

INLINE struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

INLINE __u32 process_id(const struct config *config, struct task_struct *task)
{
    return config->pid_namespace ? id_in_namespace((__u64)task, config->pid_namespace, 1)
                                 : BPF_CORE_READ(task, tgid);
}

INLINE __u32 thread_id(const struct config *config, struct task_struct *task)
{
    return config->pid_namespace ? id_in_namespace((__u64)task, config->pid_namespace, 0)
                                 : BPF_CORE_READ(task, pid);
}

INLINE __u32 current_process_id(const struct config *config)
{
    __u32 namespace = config->pid_namespace;
    return namespace ? id_in_namespace(bpf_get_current_task(), namespace, 1)
                     : bpf_get_current_pid_tgid() >> 32;
}

INLINE __u32 current_thread_id(const struct config *config)
{
    __u32 namespace = config->pid_namespace;
    return namespace ? id_in_namespace(bpf_get_current_task(), namespace, 0)
                     : (__u32)bpf_get_current_pid_tgid();
}

INLINE __u64 thread_pointer_of(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
    return BPF_CORE_READ(task, thread.fsbase);
#else
    return BPF_CORE_READ(task, thread.uw.tp_value);
#endif
}

INLINE void file_key_of(struct task_struct *task, struct file_key *key)
{
    struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);
    key->inode = BPF_CORE_READ(inode, i_ino);
    key->size = BPF_CORE_READ(inode, i_size);
    key->device = BPF_CORE_READ(inode, i_sb, s_dev);
    struct inode___6_6 *newer = (void *)inode;
    struct inode___5_10 *older = (void *)inode;
    if (bpf_core_field_exists(inode->i_ctime_sec)) {
        key->changed_s = BPF_CORE_READ(inode, i_ctime_sec);
        /* The top bit says whether the time was queried. */
        key->changed_ns = BPF_CORE_READ(inode, i_ctime_nsec) & 0x7fffffff;
    } else if (bpf_core_field_exists(newer->__i_ctime)) {
        key->changed_s = BPF_CORE_READ(newer, __i_ctime.tv_sec);
        key->changed_ns = BPF_CORE_READ(newer, __i_ctime.tv_nsec);
    } else if (bpf_core_field_exists(older->i_ctime)) {
        key->changed_s = BPF_CORE_READ(older, i_ctime.tv_sec);
        key->changed_ns = BPF_CORE_READ(older, i_ctime.tv_nsec);
    }
}

/* From Linux 5.15 the current task and its registers can be read with plain loads. */
#define HAS_TYPED_TASK bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs)

/* Where the current task's user registers were saved when it entered the kernel. */
INLINE const __u64 *saved_user_registers(void)
{
    if (HAS_TYPED_TASK)
        return (const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf());
    /* Before Linux 5.15: at the top of a kernel stack of the usual size. */
    const __u64 stack_bytes = 16384;
    return (const __u64 *)((__u64)BPF_CORE_READ(current_task(), stack) + stack_bytes -
                           bpf_core_type_size(struct pt_regs));
}

INLINE void load_saved_registers(struct walk *walk)
{
    bpf_probe_read_kernel(walk->registers, sizeof(walk->registers), saved_user_registers());
}
