/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Holds walks to a share of the time, whatever a target forges. Each walk moves a mark ahead by a
 * multiple of its length, and none starts while the mark is far ahead of the clock.
 */
#pragma once

#include "bpf/walker/walk.h"

#define A_TENTH 10
#define MAX_AHEAD_NS 200000000

INLINE int is_over_time_limit(__u64 mark, __u64 now)
{
    return mark > now + MAX_AHEAD_NS;
}

/* Walks get one part in `parts` of the time. */
INLINE void add_walk_time(__u64 *mark, __u32 parts, __u64 start, __u64 end)
{
    *mark = (*mark > start ? *mark : start) + parts * (end - start);
}
