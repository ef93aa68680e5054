// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Adds a sample's frames to the call tree. */
#include "bpf/kit/kit.h"
#include "bpf/walker/cache.h"

#define FRAMES_PER_BATCH 64

/* A stale opline tells nothing of a frameless call. */
INLINE __u32 leaves_to_skip(const struct sample_header *header)
{
    return (header->flags & (SAMPLE_JIT | SAMPLE_STALE)) && (header->flags & SAMPLE_FRAMELESS) &&
           header->frame_count > 1;
}

/* Goes on from `caller`, which is `done` frames from the root. 0 if `calls` is full. */
GLOBAL __u64 fold_some_frames(walk_handle handle, __u32 done, __u64 caller, __u32 keep)
{
    const struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    __u32 left = walk->sample.header.frame_count - done;
    __u32 last = leaves_to_skip(&walk->sample.header);
    NO_UNROLL
    for (int i = 0; i < FRAMES_PER_BATCH && left > last; i++) {
        struct call call = {.caller = caller,
                            .function = walk->sample.frames[--left % MAX_FRAMES].function};
        __u64 key = mix(caller + walk->config.seed, call.function);
        /* Even to replace an entry needs room. */
        if (keep && !bpf_map_lookup_elem(&calls, &key) &&
            bpf_map_update_elem(&calls, &key, &call, BPF_ANY) != 0)
            return 0;
        caller = key;
    }
    return caller;
}

GLOBAL __u64 fold_frames(walk_handle handle, __u32 keep)
{
    const struct walk *walk = port_walk(handle);
    __u64 leaf = 0;
    NO_UNROLL
    for (__u32 done = 0; done < MAX_FRAMES; done += FRAMES_PER_BATCH) {
        if (!walk || done >= walk->sample.header.frame_count)
            break;
        leaf = fold_some_frames(handle, done, leaf, keep);
        if (!leaf)
            break;
    }
    return leaf;
}
