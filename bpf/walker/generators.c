// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Generators, whose frames are not linked as others are. */
#include "bpf/walker/port.h"

GLOBAL int walk_check_generator(walk_handle handle, __u64 generator)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    __u8 flags = read_byte(walk, generator + layout->generator_flags);
    /* The collector has called a `finally` block: this time is the block's own. */
    if (flags & layout->generator_forced_close)
        walk->in_gc = 0;
    /*
     * PHP makes a generator current just before it links it to its resumer, and the old link leads
     * to plausible frames. Only the flag, which is set after both, proves that the link is new.
     */
    return walk->at_leaf && !(flags & layout->generator_running) ? end_walk(walk, ROOT_SWITCHING)
                                                                 : 0;
}

/* A frame with no function. `object` is its $this, and `caller` its link. */
GLOBAL int walk_empty_frame(walk_handle handle, __u64 object, __u64 caller)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    const struct zend_layout *layout = &walk->engine.layout;
    if (walk->delegation.innermost)
        return end_walk(walk, ROOT_INVALID);
    __u64 address = walk->frame;
    walk->frame = caller;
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
        if (KEEPS_ADDRESSES(walk) && chain->first < ADDRESSED_FRAMES) {
            __u64 *first = &walk->addresses[chain->first % ADDRESSED_FRAMES], address = *first;
            __u64 *last = &walk->addresses[(chain->last - 1) % ADDRESSED_FRAMES];
            *first = 0;
            if (chain->last <= ADDRESSED_FRAMES) {
                *first = *last;
                *last = address;
            }
        }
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
