// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A rule can name the outermost frame of a stack, where some servers have no function to name. */
#include "bpf/rules/values.h"

/* The key of its rule, and in `inner_frame` its address; or 0. */
INLINE __u64 find_root(walk_handle handle, struct walk *walk)
{
    const struct zend_layout *zend = &walk->engine.layout;
    if (walk->engine.server != SERVER_BUILT_IN)
        return 0;
    /* Swoole starts a coroutine's stack with a gap and a blank frame. */
    __u64 first = (walk->inner_frame & ~(PAGE_BYTES - 1)) + VM_STACK_HEADER;
    __u64 blank = first + zend->frame_size, callback = blank + zend->frame_size;
    if (walk->inner_frame == first) {
        __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
        return sapi && !read_word(walk, sapi + zend->sg_server_context) ? KEY_OF_MAIN : 0;
    }
    if ((walk->inner_frame != blank && walk->inner_frame != callback) ||
        read_word(walk, callback + zend->frame_prev) != blank)
        return 0;
    walk->inner_frame = callback;
    return KEY_OF_COROUTINE;
}

GLOBAL int walk_mark_root(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !walk->sample.header.frame_count || walk->sample.header.root != ROOT_REACHED)
        return 0;
    __u64 key = find_root(handle, walk);
    __u32 rule = key ? port_rule_number(walk, key) : 0;
    struct frame *root =
        &walk->sample.frames[(walk->sample.header.frame_count - 1) & (MAX_FRAMES - 1)];
    if (rule && root->line <= LINE_MASK)
        root->line = number_call(walk, rule << CALL_SHIFT_IN_LINE | root->line);
    return 0;
}
