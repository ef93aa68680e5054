// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The chain of frames, from the leaf to the root. */
#include "bpf/walker/cache.h"

#define STEPS_PER_BATCH 64
#define RECENT_FRAMES_PER_STEP 12
#define WARMED_SITES 20
#define UNKNOWN_SITE 2 /* from walk_step() */

INLINE const __u64 *frame_copy(const struct walk *walk, __u64 offset)
{
    OPAQUE(offset);
    return offset <= MAIN_WINDOW + SIDE_WINDOW + STRUCT_BYTES
               ? (const __u64 *)((const char *)walk->stack_copy + offset)
               : 0;
}

/*
 * Callers lie below their callees on the VM stack, so one read takes many frames. Generators'
 * frames, and the stacks of other fibers, lie elsewhere and use a second, smaller window.
 * Returns the frame's offset in stack_copy, or a negative number.
 */
GLOBAL int walk_copy_frame(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return -1;
    __u64 frame = walk->frame, frame_size = walk->engine.layout.frame_size & (STRUCT_BYTES - 1);
    if (frame - walk->side.start < walk->side.size)
        return (int)(MAIN_WINDOW + STRUCT_BYTES + frame - walk->side.start);

    if (frame > walk->vm_stack && frame < walk->vm_stack_end && walk->bytes_left > 0) {
        __u64 below = frame - walk->vm_stack;
        OPAQUE(below);
        if (below > MAIN_WINDOW)
            below = MAIN_WINDOW;
        walk->bytes_left -= (__s32)below;
        walk->main = (struct window){.start = frame - below, .size = below + 1};
        if (port_read(walk, walk->stack_copy, below + frame_size, frame - below) == 0)
            return (int)below;
        /* A frame with many variables may hold a page that was never touched. */
        walk->main.size = 0;
        walk->vm_stack_end = 0;
    }

    int on_a_stack = walk->inner_frame - frame < PAGE_BYTES && walk->bytes_left > 0;
    __u64 below = on_a_stack ? frame & (SIDE_WINDOW - 1) : 0;
    walk->bytes_left -= (__s32)below;
    walk->side = (struct window){.start = frame - below, .size = below + 1};
    if (!read_target(walk, walk->stack_copy + (MAIN_WINDOW + STRUCT_BYTES) / 8, below + frame_size,
                     frame - below))
        return -1;
    return (int)(MAIN_WINDOW + STRUCT_BYTES + below);
}

/* NULL if it is not in the main window. */
INLINE const __u64 *copied_frame(const struct walk *walk, __u64 address)
{
    __u64 offset = address - walk->main.start;
    return offset < walk->main.size ? frame_copy(walk, offset & ~7ULL) : 0;
}

INLINE __u64 key_of_frame(const struct walk *walk, const __u64 *frame, __u64 opline)
{
    const struct zend_layout *layout = &walk->engine.layout;
    return site_key(walk, field64(frame, layout->frame_func), opline,
                    field32(frame, layout->frame_call_info));
}

/*
 * Loads that follow each other closely wait for memory together, so a cold walk loads the buckets
 * of its next frames before it needs any.
 */
GLOBAL int walk_warm_sites(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 address = walk->frame, count = 0;
    __u64 leaf_opline = walk->at_leaf ? walk->registers[REGISTER_OPLINE] : 0;
    NO_UNROLL
    for (; count < WARMED_SITES; count++) {
        const __u64 *frame = copied_frame(walk, address);
        if (!frame)
            break;
        walk->scratch[count] =
            key_of_frame(walk, frame, leaf_opline ?: field64(frame, layout->frame_opline));
        leaf_opline = 0;
        address = field64(frame, layout->frame_prev);
    }
    /* By way of memory, so that the verifier checks the next loop once and not for each count. */
    volatile __u64 *stored_count = &walk->scratch[WARMED_SITES];
    *stored_count = count;
    NO_UNROLL
    for (__u64 i = 0; i < WARMED_SITES && i < *stored_count; i++) {
        const volatile struct cache_bucket *bucket =
            cache_bucket(walk, BY_ADDRESS, walk->scratch[i]);
        if (bucket)
            (void)bucket->entries[0].check;
    }
    return 0;
}

/* Takes callers that are as they were in an earlier sample, with no call and no cold memory. */
INLINE void take_recent_frames(struct walk *walk)
{
    const struct zend_layout *layout = &walk->engine.layout;
    NO_UNROLL
    for (int i = 0; i < RECENT_FRAMES_PER_STEP; i++) {
        __u64 address = walk->frame;
        const __u64 *frame = copied_frame(walk, address);
        if (!frame)
            return;
        const struct cache_entry *recent = recent_site(walk, address);
        if (recent->check != key_of_frame(walk, frame, field64(frame, layout->frame_opline)))
            return;
        walk->inner_frame = address;
        if (push_frame(walk, recent->value, recent->value >> 32))
            return;
        walk->frame = field64(frame, layout->frame_prev);
    }
}

GLOBAL int walk_step(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    if (!walk->is_cold && !walk->at_leaf && !walk->in_gc && !walk->delegation.innermost)
        take_recent_frames(walk);
    __u64 address = walk->frame;
    if (!address)
        return walk->delegation.innermost ? walk_delegation(handle) : 1;
    if (address % 8)
        return end_walk(walk, ROOT_INVALID);
    __u64 offset = address - walk->main.start;
    if (offset >= walk->main.size) {
        offset = (__u32)walk_copy_frame(handle);
        if (walk->is_cold)
            walk_warm_sites(handle);
    }
    const __u64 *frame = frame_copy(walk, offset);
    if (!frame)
        return end_walk(walk, ROOT_UNREADABLE);

    __u64 func = field64(frame, layout->frame_func);
    __u64 opline = field64(frame, layout->frame_opline);
    __u32 call_info = field32(frame, layout->frame_call_info);
    if (!func)
        return walk_empty_frame(handle, field64(frame, layout->frame_this),
                                field64(frame, layout->frame_prev));
    /* A delegating generator's own link is out of date. */
    walk->frame = walk->delegation.innermost ? 0 : field64(frame, layout->frame_prev);
    walk->inner_frame = address;

    /* The register may be left over from another function, which only `func` in the key shows. */
    int plain_leaf =
        walk->in_interpreter && !(call_info & (layout->call_code | layout->call_generator));
    if (walk->at_leaf ? plain_leaf : !walk->in_gc) {
        __u64 key = site_key(walk, func, walk->at_leaf ? walk->registers[REGISTER_OPLINE] : opline,
                             call_info);
        __u64 site = cache_get(walk, BY_ADDRESS, key);
        if (site) {
            if (!walk->is_cold)
                *recent_site(walk, address) = (struct cache_entry){.check = key, .value = site};
            walk->at_leaf = 0;
            return push_frame(walk, site, site >> 32);
        }
    }
    walk->site = (struct site){.func = func, .opline = opline, .call_info = call_info};
    if (call_info & layout->call_generator)
        walk->site.generator = field64(frame, layout->frame_return_value);
    return UNKNOWN_SITE;
}

GLOBAL int walk_steps(walk_handle handle)
{
    NO_UNROLL
    for (int i = 0; i < STEPS_PER_BATCH; i++) {
        int result = walk_step(handle);
        /* Called from here, not from the step: BPF allows eight nested calls. */
        if (result == UNKNOWN_SITE)
            result = walk_name_frame(handle);
        if (result)
            return 1;
    }
    return 0;
}
