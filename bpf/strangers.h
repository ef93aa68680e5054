/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A stranger is a task whose process has no engine. Every switch of the host comes to our hook, and
 * this tells most of them apart by the task's address alone, with no call of a helper.
 *
 * A fork or an exec forgets its task. User space, which knows no addresses, forgets all by counting
 * its changes in `admissions`; while that is 0, nothing is remembered.
 */
#pragma once

#include "bpf/maps.h"

#define STRANGER_SLOTS 4096

MAP(ARRAY, strangers, __u32, __u64, STRANGER_SLOTS);

INLINE __u64 *stranger_slot(__u64 task)
{
    return array_entry(&strangers, (task * 0x9e3779b97f4a7c15ULL >> 40) % STRANGER_SLOTS);
}

/* Read this before `processes`, so that what is then remembered can only be too old to match. */
INLINE __u64 stranger_era(void)
{
    const volatile __u64 *count = array_entry(&admissions, 0);
    return count ? *count * 0xd6e8feb86659fd93ULL : 0;
}

INLINE int is_stranger(__u64 task, __u64 era)
{
    const __u64 *slot = stranger_slot(task);
    return slot && *slot == (task ^ era);
}

INLINE void remember_stranger(__u64 task, __u64 era)
{
    __u64 *slot = stranger_slot(task);
    if (slot && era)
        *slot = task ^ era;
}

INLINE void forget_stranger(__u64 task)
{
    __u64 *slot = stranger_slot(task);
    if (slot)
        *slot = 0;
}
