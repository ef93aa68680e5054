// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One step along a path: to a property, an element, or what an extension keeps. */
#include "bpf/rules/values.h"

#define MAX_COLLISIONS 12
#define NO_BUCKET 0xffffffffU

GLOBAL int walk_load_zval(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    NO_UNROLL
    for (int references = 0; references < 2; references++) {
        if (!read_struct(walk, walk->scratch, layout->zval_size, address))
            break;
        __u32 type = field8(walk->scratch, layout->zval_type);
        __u64 value = field64(walk->scratch, layout->zval_value);
        if (type != layout->is_reference)
            return set_zval(walk, type, value);
        address = value + layout->reference_val;
    }
    return set_zval(walk, ZVAL_UNKNOWN, 0);
}

/* Zend's hash is weak, so the text must agree too. Negative if it cannot be read. */
GLOBAL int walk_is_key(walk_handle handle, __u64 string)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return -1;
    const struct path_step *step = &walk->step;
    if (step->kind == STEP_INDEX || !string)
        return step->kind == STEP_INDEX && !string;
    __u64 size = read_field(walk, string, walk->engine.layout.string_len), differs = 0;
    if (size != step->size)
        return size ? 0 : -1;
    for (int i = 0; i < STEP_NAME_WORDS; i++)
        walk->func[i] = 0;
    if (!read_struct(walk, walk->func, size < sizeof(step->name) ? size : sizeof(step->name),
                     string + walk->engine.layout.string_val))
        return -1;
    for (int i = 0; i < STEP_NAME_WORDS; i++)
        differs |= walk->func[i] ^ step->name[i];
    return !differs;
}

GLOBAL __u64 walk_find_entry(walk_handle handle, __u64 table)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout || layout->array_mask == ABSENT ||
        !read_struct(walk, walk->scratch, layout->array_count + 4, table))
        return NOT_READ;
    __u64 data = field64(walk->scratch, layout->array_data), hash = walk->step.hash;
    __u32 used = field32(walk->scratch, layout->array_used), index = NO_BUCKET;
    if (field32(walk->scratch, layout->array_flags) & layout->array_packed)
        return walk->step.kind == STEP_INDEX && hash < used
                   ? data + hash * layout->array_packed_stride
                   : 0;
    /* The heads of the chains lie below the buckets. */
    __s64 head = (__s32)((__u32)hash | field32(walk->scratch, layout->array_mask));
    if (used && !read_target(walk, &index, sizeof(index), data + 4 * head))
        return NOT_READ;
    NO_UNROLL
    for (int i = 0; i < MAX_COLLISIONS; i++) {
        if (index == NO_BUCKET)
            return 0;
        __u64 bucket = data + (__u64)index * layout->bucket_size;
        if (!read_struct(walk, walk->scratch, layout->bucket_size, bucket))
            break;
        int is_key = field64(walk->scratch, layout->bucket_hash) == hash
                         ? walk_is_key(handle, field64(walk->scratch, layout->bucket_key))
                         : 0;
        if (is_key)
            return is_key > 0 ? bucket : NOT_READ;
        index = field32(walk->scratch, layout->zval_next);
    }
    return NOT_READ;
}

/* An extension's own struct ends in its object, or is what its resource points to. */
INLINE __u64 private_struct(struct walk *walk, const struct value_layout *layout)
{
    __u64 address = walk->zval.value;
    if (walk->zval.type == layout->is_resource)
        return read_field(walk, address, layout->resource_ptr);
    if (walk->zval.type != layout->is_object)
        return 0;
    __u32 size = read_field(walk, read_field(walk, address, layout->object_handlers),
                            layout->handlers_offset);
    return size ? address - size : 0;
}

INLINE int take_private_step(struct walk *walk, const struct value_layout *layout)
{
    __u64 own = private_struct(walk, layout), found;
    __u32 type = ZVAL_C_STRING;
    if (walk->step.kind == STEP_PDO_DRIVER) {
        /* A PDO holds nothing but the pointer to its connection. */
        __u32 offset = walk->zval.value - own == sizeof(__u64) ? 0 : layout->pdo_stmt_dbh;
        __u64 driver = read_field(walk, read_field(walk, own, offset), layout->pdo_dbh_driver);
        found = read_field(walk, driver, layout->pdo_driver_name);
    } else if (walk->step.kind == STEP_STREAM) {
        /* Only a stream points back to its resource from there. */
        int is_stream = read_field(walk, own, layout->stream_resource) == walk->zval.value;
        found = is_stream ? read_field(walk, own, layout->stream_path) : 0;
    } else {
        found = read_field(walk, own, 0);
        type = layout->is_long;
    }
    return set_zval(walk, found ? type : ZVAL_UNKNOWN, found);
}

GLOBAL int walk_take_step(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    __u32 kind = walk->step.kind;
    __u64 address = NOT_READ;
    if (kind > STEP_INDEX)
        return take_private_step(walk, layout);
    if (kind == STEP_PROPERTY && walk->zval.type == layout->is_object)
        address = find_property(handle, walk, layout, walk->zval.value) ?: NOT_READ;
    else if (kind != STEP_PROPERTY && walk->zval.type == layout->is_array)
        address = walk_find_entry(handle, walk->zval.value);
    else if (kind == STEP_INDEX && walk->zval.type == layout->is_string)
        address = 0; /* so that "$1$1[0]" is a string, or the first of a list */
    if (address <= NOT_READ)
        return set_zval(walk, address ? ZVAL_UNKNOWN : ZVAL_UNDEFINED, 0);
    return walk_load_zval(handle, address);
}
