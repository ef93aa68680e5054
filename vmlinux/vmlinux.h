/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel types that bpf/ reads. CO-RE finds each field by name, so only those used are here. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_ringbuf {
    __u64 mask;
    unsigned long consumer_pos, producer_pos;
};

struct bpf_ringbuf_map {
    struct bpf_ringbuf *rb;
};

struct list_head {
    struct list_head *next;
};

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    long long i_size;
    long long i_ctime_sec; /* from Linux 6.11 */
    __u32 i_ctime_nsec;
};

struct inode___6_6 {
    struct timespec64 __i_ctime;
};

struct inode___5_10 {
    struct timespec64 i_ctime;
};

struct file {
    struct inode *f_inode;
};

struct mm_struct {
    unsigned long start_code, start_stack, arg_start;
    struct file *exe_file;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct list_head cgrp_links;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct sched_info {
    unsigned long long run_delay;
};

struct sched_entity {
    unsigned long long sum_exec_runtime, prev_sum_exec_runtime;
};

struct task_struct {
    unsigned int __state; /* from Linux 5.14 */
    unsigned int flags;
    void *stack;
    int pid, tgid, exit_code;
    struct sched_entity se;
    struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
    struct mm_struct *mm;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct thread_struct thread;
};

struct task_struct___5_10 {
    long state;
};

struct pt_regs {
    unsigned long sp;
};

#pragma clang attribute pop

/* include/linux/sched.h */
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
