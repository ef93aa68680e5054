/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's fields that only the kit reads. */
#pragma once

#include "vmlinux/vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
    __u32 cpu;
};

struct task_struct___kit {
    struct thread_info thread_info;
    int on_cpu;
    unsigned long nvcsw, nivcsw;
    __u64 utime, stime, start_time;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#define TASK_READ(task, field) BPF_CORE_READ((struct task_struct___kit *)(task), field)
