/* The walker's port for another process, read from user space: see bpf/walker/port.h. */
#pragma once

#include "bpf/walker/walk.h"

INLINE struct walk *port_walk(walk_handle handle)
{
    return handle;
}

struct cache_bucket *port_bucket(struct walk *walk, __u32 index);
long port_read(struct walk *walk, void *to, __u32 size, __u64 from);
long port_read_text(struct walk *walk, void *to, __u32 size, __u64 from);
long port_send(struct walk *walk, void *record, __u32 size);
