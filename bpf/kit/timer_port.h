/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The walker's port for the task that the timer interrupted: see walker/port.h. */
#pragma once

#include "bpf/kit/maps.h"

/* By CPU. */
MAP(ARRAY, walks, __u32, struct walk, 1 << SLOT_BITS);

INLINE struct walk *port_walk(walk_handle handle)
{
    return array_entry(&walks, handle);
}

INLINE long port_read(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return bpf_probe_read_user(to, size, (const void *)from);
}
