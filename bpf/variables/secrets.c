// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What #[SensitiveParameter] hides. In doubt, everything is hidden. */
#include "bpf/variables/reader.h"

#define MAX_ATTRIBUTES 32
#define MAX_INCLUDES 16
#define EVERY_SLOT (~0ULL)
/* Names as little-endian words. */
#define WORD_SENSITIV 0x76697469736e6573ULL
#define WORD_EPARAMET 0x74656d6172617065ULL
#define WORD_ER 0x7265ULL
#define WORD_ERVALUE 0x65756c61767265ULL

/* Whether the string ends in "sensitiveparamet" and then `tail`, in any case. Negative if unread.
 */
INLINE int ends_in(struct walk *walk, __u64 string, __u64 tail, __u32 tail_size)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 size = read_field(walk, string, layout->string_len), *words = walk->scratch;
    if (size < 16 + tail_size)
        return size ? 0 : -1;
    words[2] = 0;
    if (!read_target(walk, words, 16 + tail_size,
                     string + layout->string_val + size - 16 - tail_size))
        return -1;
    return !(((words[0] | ANY_CASE) ^ WORD_SENSITIV) | ((words[1] | ANY_CASE) ^ WORD_EPARAMET) |
             ((words[2] | ANY_CASE) ^ (tail | ANY_CASE)));
}

/* PHP wraps such an argument in a SensitiveParameterValue, in an exception's trace. */
GLOBAL int variables_is_secret_class(walk_handle handle, __u64 class)
{
    struct walk *walk = port_walk(handle);
    if (!reader_of(walk))
        return 1;
    __u64 name = read_field(walk, class, walk->engine.layout.class_name);
    /* With no name, an object is not shown anyway. */
    return ends_in(walk, name, WORD_ERVALUE, 7) > 0;
}

/* The slots that one attribute hides. */
GLOBAL __u64 variables_hidden_by(walk_handle handle, __u64 zval)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return EVERY_SLOT;
    __u64 attribute = read_field(walk, zval, reader->values.zval_value);
    /* With a namespace before it PHP ignores it, but its author meant it. */
    int hides =
        ends_in(walk, read_field(walk, attribute, reader->layout.attribute_lcname), WORD_ER, 2);
    if (hides <= 0)
        return hides ? EVERY_SLOT : 0;
    __u32 slot = read_field(walk, attribute, reader->layout.attribute_offset) - 1;
    return slot == ~0U ? EVERY_SLOT : 1ULL << (slot < 63 ? slot : 63);
}

GLOBAL __u64 variables_hidden_slots(walk_handle handle, __u64 func)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return EVERY_SLOT;
    const struct value_layout *layout = &reader->values;
    __u64 table = 0;
    if (reader->layout.func_attributes != ABSENT &&
        !read_target(walk, &table, sizeof(table), func + reader->layout.func_attributes))
        return EVERY_SLOT;
    if (!table)
        return 0;
    if (!read_struct(walk, walk->scratch, layout->array_count + 4, table) ||
        !(field32(walk->scratch, layout->array_flags) & layout->array_packed))
        return EVERY_SLOT;
    __u64 zval = field64(walk->scratch, layout->array_data), hidden = 0;
    __u64 end =
        zval + (__u64)field32(walk->scratch, layout->array_used) * layout->array_packed_stride;
    NO_UNROLL
    for (int i = 0; i < MAX_ATTRIBUTES; i++, zval += layout->array_packed_stride) {
        if (zval >= end)
            return hidden;
        hidden |= variables_hidden_by(handle, zval);
    }
    return EVERY_SLOT;
}

/* Moves reader.cursor on to its caller. Returns its function, if that is no included code. */
GLOBAL __u64 variables_next_includer(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader ||
        !read_struct(walk, walk->scratch, walk->engine.layout.frame_size, reader->cursor))
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 func = field64(walk->scratch, layout->frame_func);
    reader->cursor = field64(walk->scratch, layout->frame_prev);
    if (!func || (field32(walk->scratch, layout->frame_call_info) & layout->call_code))
        return 0;
    return read_byte(walk, func + layout->func_type) == layout->type_internal ? 0 : func;
}

/* Included code and eval() share the variables of the function that they run in. */
GLOBAL __u64 variables_includer(walk_handle handle, __u64 frame)
{
    struct variable_reader *reader = reader_of(port_walk(handle));
    if (!reader)
        return 0;
    reader->cursor = frame;
    NO_UNROLL
    for (int i = 0; i < MAX_INCLUDES; i++) {
        __u64 func = variables_next_includer(handle);
        if (func)
            return func;
    }
    return 0;
}
