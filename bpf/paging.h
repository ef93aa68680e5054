/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For the probes whose every stack should be whole. */
#pragma once

#include "bpf/probes.h"
#include "bpf/walker/cache.h"

#define MAX_WALKS 6

/* Set where these programs are loaded as ones that may sleep, which Linux allows from 6.0. */
extern const volatile __u32 may_sleep;

/* A new worker has touched little of opcache's memory, where its literal texts and names are. */
INLINE int bring_in_pages(struct walk *walk)
{
    __u64 address = walk->sample.header.fault_address;
    __u8 byte;
    if (!may_sleep || !in_opcache(walk, address))
        return 0;
#pragma unroll
    for (__u64 ahead = 0; ahead <= MAX_VALUE_TEXT; ahead += PAGE_BYTES)
        if (in_opcache(walk, address + ahead))
            bpf_copy_from_user(&byte, sizeof(byte), (const void *)(address + ahead));
    return 1;
}

/* Returns an enum walk_result. */
INLINE int walk_with_paging(struct walk *walk, __u32 pid, __u64 now, __u16 flags)
{
    int result = WALK_DONE;
    /* Linux 5.10 refuses what the compiler makes of this as a loop. */
#pragma unroll
    for (int i = 0; i < MAX_WALKS; i++) {
        result = walk_current(walk, pid, now, 0, flags, 0);
        if (!bring_in_pages(walk))
            break;
    }
    return result;
}
