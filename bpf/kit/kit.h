/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kit's two entry points share. Tasks are passed as integers, as the verifier requires. */
#pragma once

#include "bpf/kit/kernel.h"
#include "bpf/task_fields.h"
#include "bpf/time_limit.h"
#include "bpf/walker/port.h"

/* Whether a task runs the kit's PHP, in or below the process that was named. */
int is_target(__u64 address);
/* Readies a walk of a target, with no registers. */
int begin_walk(walk_handle handle, __u64 address);

/* The key in `calls` of the leaf of the stack just walked. With `keep`, puts its calls there. */
__u64 fold_frames(walk_handle handle, __u32 keep);
__u64 fold_some_frames(walk_handle handle, __u32 done, __u64 caller, __u32 keep);

/* The key in `stacks` of the stack just walked. */
INLINE void describe_stack(const struct walk *walk, struct stack *stack)
{
    __u16 flags = walk->sample.header.flags;
    *stack = (struct stack){
        .leaf = fold_frames(walk->slot, 0),
        .root = walk->sample.header.root,
        .compiling = (flags & SAMPLE_COMPILING) != 0,
        .collecting = (flags & SAMPLE_GC) != 0,
        .waiting = (flags & SAMPLE_WAIT) != 0,
    };
}

INLINE int is_outside_php(int result)
{
    return result == WALK_NO_PHP || result == WALK_IDLE;
}

/* Returns whether the stack is known, and so was counted. */
INLINE int count_again(const struct stack *stack)
{
    __u64 *count = bpf_map_lookup_elem(&stacks, stack);
    if (count)
        __sync_fetch_and_add(count, 1);
    return count != 0;
}

/* Counts the stack just walked, or the reason that there is none. Returns whether it was kept. */
INLINE int count_walk(const struct walk *walk, int result, const struct stack *stack)
{
    if (result == WALK_DONE) {
        if (count_again(stack))
            return 1;
        __u64 zero = 0;
        if (fold_frames(walk->slot, 1) == stack->leaf)
            bpf_map_update_elem(&stacks, stack, &zero, BPF_NOEXIST);
        if (count_again(stack))
            return 1;
    }
    if (result == WALK_UNREADABLE)
        ADD_TO_TOTAL(unreadable, 1);
    else if (result == WALK_WRONG_LAYOUT)
        ADD_TO_TOTAL(wrong_layout, 1);
    else if (!is_outside_php(result))
        ADD_TO_TOTAL(no_room, 1);
    return 0;
}

INLINE struct seen_thread *seen_thread(struct task_struct *task)
{
    __u32 tid = BPF_CORE_READ(task, pid);
    struct seen_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread)
        return thread;
    bpf_map_update_elem(&threads, &tid, &(struct seen_thread){0}, BPF_NOEXIST);
    return bpf_map_lookup_elem(&threads, &tid);
}
