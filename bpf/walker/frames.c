// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The chain of frames, from the leaf to the root. */
#include "bpf/walker/cache.h"

#define STEPS_PER_BATCH 64
#define FRAMES_PER_STEP 12
#define LOADED_SITES 20
#define NOT_COPIED (~0ULL)
#define UNKNOWN_SITE 2 /* from walk_step() */

INLINE const __u64 *frame_copy(const struct walk *walk, __u64 offset)
{
    OPAQUE(offset);
    return offset > MAIN_WINDOW + SIDE_WINDOW + STRUCT_BYTES
               ? 0
               : (const __u64 *)((const char *)walk->stack_copy + offset);
}

/* A cold walk loads the buckets of its next frames before it needs any. */
INLINE void load_sites(struct walk *walk)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 address = walk->frame, count = 0;
    __u64 leaf_opline = walk->at_leaf ? walk->registers[REGISTER_OPLINE] : 0;
    NO_UNROLL
    for (; count < LOADED_SITES; count++) {
        __u64 offset = address - walk->main.start;
        const __u64 *frame = frame_copy(walk, offset & ~7ULL);
        if (!frame || offset >= walk->main.size)
            break;
        walk->scratch[count] = site_key(walk, field64(frame, layout->frame_func),
                                        leaf_opline ?: field64(frame, layout->frame_opline),
                                        field32(frame, layout->frame_call_info));
        leaf_opline = 0;
        address = field64(frame, layout->frame_prev);
    }
    /* By way of memory, so that the verifier checks the next loop once and not for each count. */
    volatile __u64 *stored_count = &walk->scratch[LOADED_SITES];
    *stored_count = count;
    NO_UNROLL
    for (__u64 i = 0; i < LOADED_SITES && i < *stored_count; i++)
        load_bucket(walk, walk->scratch[i]);
}

/*
 * Callers lie below their callees on the VM stack, so one read takes many frames. Generators'
 * frames, and the stacks of other fibers, lie elsewhere and use a second, smaller window.
 * Returns the frame's offset in stack_copy, or NOT_COPIED.
 */
INLINE __u64 copy_frame(struct walk *walk)
{
    __u64 frame = walk->frame, frame_size = walk->engine.layout.frame_size & (STRUCT_BYTES - 1);
    if (frame - walk->side.start < walk->side.size)
        return MAIN_WINDOW + STRUCT_BYTES + frame - walk->side.start;

    if (frame > walk->vm_stack && frame < walk->vm_stack_end && walk->bytes_left > 0) {
        __u64 below = frame - walk->vm_stack;
        OPAQUE(below);
        if (below > MAIN_WINDOW)
            below = MAIN_WINDOW;
        walk->bytes_left -= (__s32)below;
        walk->main = (struct window){.start = frame - below, .size = below + 1};
        if (port_read(walk, walk->stack_copy, below + frame_size, frame - below) == 0) {
            if (walk->is_cold)
                load_sites(walk);
            return walk->main.size - 1;
        }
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
        return NOT_COPIED;
    return MAIN_WINDOW + STRUCT_BYTES + below;
}

/* 0 if it is not known. A warm walk mostly finds it as the last one did, in no cold memory. */
INLINE __u64 known_site(struct walk *walk, __u64 key)
{
    struct cache_entry *recent = recent_site(walk, walk->inner_frame);
    if (!walk->is_cold && recent->check == key)
        return recent->value;
    __u64 site = cache_get(walk, BY_ADDRESS, key);
    if (!walk->is_cold)
        *recent = (struct cache_entry){.check = site ? key : 0, .value = site};
    return site;
}

/* Takes frames for as long as they are at hand and the cache knows their sites. */
GLOBAL int walk_step(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    if (!walk->frame)
        return walk->delegation.innermost ? walk_delegation(handle) : 1;
    if (walk->frame % 8)
        return end_walk(walk, ROOT_INVALID);
    __u64 offset = walk->frame - walk->main.start;
    if (offset >= walk->main.size)
        offset = copy_frame(walk);

    NO_UNROLL
    for (int i = 0; i < FRAMES_PER_STEP; i++) {
        const __u64 *frame = frame_copy(walk, offset);
        if (!frame)
            return end_walk(walk, ROOT_UNREADABLE);
        __u64 func = field64(frame, layout->frame_func);
        if (!func)
            return walk_empty_frame(handle, field64(frame, layout->frame_this),
                                    field64(frame, layout->frame_prev));
        walk->inner_frame = walk->frame;
        /* A delegating generator's own link is out of date. */
        walk->frame = walk->delegation.innermost ? 0 : field64(frame, layout->frame_prev);

        __u64 opline = field64(frame, layout->frame_opline), site = 0;
        __u32 call_info = field32(frame, layout->frame_call_info);
        int is_plain = !walk->in_gc;
        if (walk->at_leaf) {
            /* It may be left over from another function, which only `func` in the key shows. */
            opline = walk->registers[REGISTER_OPLINE];
            is_plain =
                walk->is_leaf_plain && !(call_info & (layout->call_code | layout->call_generator));
        }
        /* A frame that no call has made may have borrowed its function. */
        if (is_plain && (call_info || walk->frame))
            site = known_site(walk, site_key(walk, func, opline, call_info));
        if (!site) {
            walk->site = (struct site){.func = func,
                                       .opline = field64(frame, layout->frame_opline),
                                       .call_info = call_info};
            if (call_info & layout->call_generator)
                walk->site.generator = field64(frame, layout->frame_return_value);
            return UNKNOWN_SITE;
        }
        walk->at_leaf = 0;
        if (push_frame(walk, site, site >> 32))
            return 1;
        offset = walk->frame - walk->main.start;
        if (offset >= walk->main.size || offset % 8)
            break;
    }
    return 0;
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
