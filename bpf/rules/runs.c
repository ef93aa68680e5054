// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * What tells one run of a function from the next. Its callers stand still while it runs, so any
 * change in their frames, such as in a loop's counter or position, shows that it was called again.
 */
#include "bpf/rules/values.h"
#include "bpf/walker/cache.h"

#define HASHED_CALLERS 3
#define PIECES_OF_A_FRAME 8 /* of STRUCT_BYTES each */

/* Of `size` bytes, less the zval that takes the callee's result. 0 if they cannot be read. */
GLOBAL __u64 walk_hash_slots(walk_handle handle, __u64 address, __u64 size, __u64 result)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    for (int i = 0; i < STRUCT_BYTES / 8; i++)
        walk->scratch[i] = 0;
    if (!read_struct(walk, walk->scratch, size < STRUCT_BYTES ? size : STRUCT_BYTES, address))
        return 0;
    __u64 hash = 1, left_out = (result - address) / 8;
    OPAQUE(left_out);
    if (left_out < STRUCT_BYTES / 8)
        walk->scratch[left_out] = walk->scratch[left_out + 1] = 0;
    NO_UNROLL
    for (int i = 0; i < STRUCT_BYTES / 8; i++)
        hash = mix(hash, walk->scratch[i]);
    return hash | 1;
}

/* 0 if it cannot be read, and 1 for a function in C, whose own caller may change with a fiber's. */
GLOBAL __u64 walk_hash_frame(walk_handle handle, __u64 frame, __u64 result)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout || !read_struct(walk, walk->scratch, walk->engine.layout.frame_size, frame))
        return 0;
    const struct zend_layout *zend = &walk->engine.layout;
    __u64 func = field64(walk->scratch, zend->frame_func);
    __u64 hash = mix(func, field64(walk->scratch, zend->frame_opline));
    __u8 type = func ? read_byte(walk, func + zend->func_type) : 0;
    if (type != zend->type_user && type != zend->type_eval)
        return 1;
    __u64 variables = (__u32)read_field(walk, func, layout->func_last_var);
    __u64 slots = variables + (__u32)read_field(walk, func, layout->func_temporaries);
    __u64 start = frame + (__u64)layout->frame_first_slot * layout->zval_size;
    __u64 end = start + slots * layout->zval_size;
    /* A file's variables are globals, which the callee can change. */
    if (field32(walk->scratch, zend->frame_call_info) & zend->call_code)
        start += variables * layout->zval_size;
    NO_UNROLL
    for (int i = 0; i < PIECES_OF_A_FRAME && start < end; i++, start += STRUCT_BYTES) {
        __u64 piece = walk_hash_slots(handle, start, end - start, result);
        if (!piece)
            return 0;
        hash = mix(hash, piece);
    }
    return hash | 2;
}

GLOBAL int walk_run_start(walk_handle handle, __u64 frame, __u32 start)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    const struct zend_layout *zend = &walk->engine.layout;
    if (!read_struct(walk, walk->scratch, zend->frame_size, frame))
        return set_zval(walk, ZVAL_UNKNOWN, 0);
    /* Anyone may resume a generator. */
    __u64 is_generator =
        (field32(walk->scratch, zend->frame_call_info) & zend->call_generator) != 0;
    if (start == PATH_FRAME || is_generator)
        return set_zval(walk, layout->is_long, frame | is_generator);
    __u64 hash = 0, result = field64(walk->scratch, zend->frame_return_value);
    NO_UNROLL
    for (int i = 0; i < HASHED_CALLERS; i++) {
        frame = read_field(walk, frame, zend->frame_prev);
        __u64 caller = frame ? walk_hash_frame(handle, frame, result) : 1;
        if (!caller)
            return set_zval(walk, ZVAL_UNKNOWN, 0);
        if (caller == 1)
            break;
        hash = mix(hash, caller);
    }
    return set_zval(walk, layout->is_long, hash);
}
