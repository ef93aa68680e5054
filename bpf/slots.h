/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A slot numbers a struct walk, its native_record and its series of ids. The timer and the
 * scheduler's hook run with interrupts off, and use their CPU's number. A uprobe or the kit's
 * iterator can be interrupted or preempted, so it claims a slot until its sample is sent.
 */
#pragma once

#include "bpf/map.h"

#define NO_SLOT 0xffffffffU
#define MAX_CLAIM_TRIES 32

/* Linux 5.10 has no compare-and-swap, but only one can add a key. */
MAP(HASH, claims, __u32, __u32, 1024);

/* One of `count` slots from `first`, or NO_SLOT. Each CPU starts at its own, whose data is warm. */
INLINE __u32 claim_slot(__u32 first, __u32 count)
{
    NO_UNROLL
    for (__u32 i = 0; i < MAX_CLAIM_TRIES && i < count; i++) {
        __u32 slot = first + (bpf_get_smp_processor_id() + i) % count;
        if (bpf_map_update_elem(&claims, &slot, &slot, BPF_NOEXIST) == 0)
            return slot;
    }
    return NO_SLOT;
}

INLINE void release_slot(__u32 slot)
{
    bpf_map_delete_elem(&claims, &slot);
}
