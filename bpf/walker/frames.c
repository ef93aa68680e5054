// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The chain of frames, from the leaf to the root. */
#include "bpf/walker/cache.h"

#define STEPS_PER_ROUND 64
#define PAGE_BYTES 4096ULL

INLINE int end_walk(struct walk *walk, enum sample_root why)
{
    walk->sample.header.root = why;
    return 1;
}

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

    if (frame > walk->vm_stack && frame < walk->vm_stack_end && walk->budget > 0) {
        __u64 below = frame - walk->vm_stack;
        OPAQUE(below);
        if (below > MAIN_WINDOW)
            below = MAIN_WINDOW;
        walk->budget -= (__s32)below;
        walk->main = (struct window){frame - below, below + 1};
        if (port_read(walk, walk->stack_copy, below + frame_size, frame - below) == 0)
            return (int)below;
        /* A frame with many variables may hold a page that was never touched. */
        walk->main.size = 0;
        walk->vm_stack_end = 0;
    }

    int on_a_stack = walk->inner_frame - frame < PAGE_BYTES && walk->budget > 0;
    __u64 below = on_a_stack ? frame & (SIDE_WINDOW - 1) : 0;
    walk->budget -= (__s32)below;
    walk->side = (struct window){frame - below, below + 1};
    if (!read_target(walk, walk->stack_copy + (MAIN_WINDOW + STRUCT_BYTES) / 8, below + frame_size,
                     frame - below))
        return -1;
    return (int)(MAIN_WINDOW + STRUCT_BYTES + below);
}

GLOBAL int walk_step(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 address = walk->frame;
    if (!address)
        return walk->delegation.innermost ? walk_delegation(handle) : 1;
    if (address % 8)
        return end_walk(walk, ROOT_INVALID);
    __u64 offset = address - walk->main.start;
    if (offset >= walk->main.size)
        offset = (__u32)walk_copy_frame(handle);
    const __u64 *frame = frame_copy(walk, offset);
    if (!frame)
        return end_walk(walk, ROOT_UNREADABLE);

    __u64 func = field64(frame, layout->frame_func);
    __u64 opline = field64(frame, layout->frame_opline);
    __u32 call_info = field32(frame, layout->frame_call_info);
    if (!func)
        return walk_odd_frame(handle, offset);
    /* A delegating generator's own link is out of date. */
    walk->frame = walk->delegation.innermost ? 0 : field64(frame, layout->frame_prev);
    walk->inner_frame = address;

    if (!walk->at_leaf && !walk->in_gc) {
        __u64 site = cache_get(walk, BY_ADDRESS, site_key(walk, func, opline, call_info));
        if (site)
            return push_frame(walk, site, site >> 32);
    }
    int done = walk_name_frame(handle, func, opline, call_info);
    if (!done && (walk->at_leaf || walk->in_gc) && (call_info & layout->call_generator))
        done = walk_odd_frame(handle, offset);
    walk->at_leaf = 0;
    return done;
}

GLOBAL int walk_steps(walk_handle handle)
{
    NO_UNROLL
    for (int i = 0; i < STEPS_PER_ROUND; i++)
        if (walk_step(handle))
            return 1;
    return 0;
}

INLINE int is_in_a_register(const struct walk *walk, __u64 value)
{
    NO_UNROLL
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        if (walk->registers[i] == value)
            return 1;
    return 0;
}

INLINE int check_generator(struct walk *walk, __u64 generator)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u8 flags = read_byte(walk, generator + layout->generator_flags);
    /* The collector has called a `finally` block: this time is the block's own. */
    if (flags & layout->generator_forced_close)
        walk->in_gc = 0;
    if (!walk->at_leaf || (flags & layout->generator_running))
        return 0;
    /*
     * PHP makes a generator current an instruction or two before it links it to its resumer, and
     * the old link leads to dead frames. The link is new if the resuming code holds it too.
     */
    __u64 link = walk->frame;
    if (link && !read_word(walk, link + layout->frame_func))
        link = read_word(walk, link + layout->frame_prev);
    return is_in_a_register(walk, link) ? 0 : end_walk(walk, ROOT_SWITCHING);
}

/* A generator's frame that needs a closer look, or a frame with no function. */
GLOBAL int walk_odd_frame(walk_handle handle, __u32 offset)
{
    struct walk *walk = port_walk(handle);
    const __u64 *frame = walk ? frame_copy(walk, offset) : 0;
    if (!frame)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    if (field64(frame, layout->frame_func))
        return check_generator(walk, field64(frame, layout->frame_return_value));
    if (walk->delegation.innermost)
        return end_walk(walk, ROOT_INVALID);

    __u64 object = field64(frame, layout->frame_this), address = walk->frame;
    walk->frame = field64(frame, layout->frame_prev);
    walk->at_leaf = 0;
    if (address == object + layout->generator_execute_fake) {
        /* A placeholder for the generators between this one and the one that runs. */
        walk->delegation = (struct delegation){
            .generator = object,
            .innermost = walk->inner_frame ? walk->inner_frame : address,
            .resumer = walk->frame,
            .first = walk->sample.header.frame_count,
        };
        walk->frame = 0;
    }
    return 0;
}

/*
 * Generators link from the outermost inwards, against the order of the walk. Each call takes one
 * more of them, or else swaps one pair of their frames.
 */
GLOBAL int walk_delegation(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    struct delegation *chain = &walk->delegation;
    if (chain->generator) {
        __u64 frame = 0, inner = 0;
        if (!read_target(walk, &frame, 8, chain->generator + layout->generator_execute_data) ||
            !read_target(walk, &inner, 8, chain->generator + layout->generator_parent))
            return end_walk(walk, ROOT_UNREADABLE);
        chain->generator = frame == chain->innermost ? 0 : inner;
        if (chain->generator)
            walk->frame = frame;
        chain->last = walk->sample.header.frame_count;
        return 0;
    }
    if (chain->first + 1 < chain->last) {
        struct frame *first = &walk->sample.frames[chain->first++ & (MAX_FRAMES - 1)];
        struct frame *last = &walk->sample.frames[--chain->last & (MAX_FRAMES - 1)];
        struct frame swapped = *first;
        *first = *last;
        *last = swapped;
        return 0;
    }
    walk->frame = chain->resumer;
    chain->innermost = 0;
    return 0;
}
