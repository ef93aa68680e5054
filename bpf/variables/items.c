// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * One value to one item. A tick can stop PHP between any two instructions, so each pointer must
 * lead to something live of the right type, and what the CPU is working on is not believed.
 */
#include "bpf/variables/reader.h"

#define TYPE_BITS 0xf
#define MAX_REFERENCES (1U << 28) /* freed memory has a pointer in place of the count */
#define JIT_FRAME_BYTES 16384
#define JIT_OBJECT_BYTES 512
#define TEXT_FAILED(kind) (-1 - (int)(kind))

/* Of the header in walk.scratch, which all that PHP counts starts with. */
INLINE int is_live(const struct walk *walk, __u32 type)
{
    __u32 type_info = field32(walk->scratch, walk->engine.layout.string_type_info);
    return (type_info & TYPE_BITS) == type && field32(walk->scratch, 0) - 1 < MAX_REFERENCES;
}

GLOBAL __u64 variables_field(walk_handle handle, __u64 base, __u32 offset)
{
    struct walk *walk = port_walk(handle);
    return walk ? read_field(walk, base, offset) : 0;
}

GLOBAL int variables_load(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    const struct value_layout *layout = &reader->values;
    reader->was_reference = 0;
    if (address <= NOT_READ)
        return set_no_value(walk, address ? ITEM_UNREADABLE : ITEM_UNSET);
    NO_UNROLL
    for (int i = 0; i < 3; i++) {
        if (!read_struct(walk, walk->scratch, layout->zval_size, address))
            return set_no_value(walk, ITEM_UNREADABLE);
        reader->place = address;
        __u32 type = field8(walk->scratch, layout->zval_type);
        address = field64(walk->scratch, layout->zval_value);
        if (type == reader->layout.is_indirect)
            continue;
        if (type != layout->is_reference)
            return set_zval(walk, type, address);
        reader->was_reference = 1;
        if (!read_struct(walk, walk->scratch, 8, address) || !is_live(walk, type))
            break;
        address += layout->reference_val;
    }
    return set_no_value(walk, ITEM_TORN);
}

/* Then it is in the middle of nothing. */
INLINE int is_blocked(const struct walk *walk)
{
    return (walk->sample.header.flags & (SAMPLE_WAIT | SAMPLE_RUNNABLE)) == SAMPLE_WAIT;
}

GLOBAL int variables_in_register(walk_handle handle, __u64 value, __u32 reach)
{
    struct walk *walk = port_walk(handle);
    if (!reader_of(walk) || !value || is_blocked(walk))
        return 0;
    NO_UNROLL
    for (int i = 0; i < REGISTER_IP; i++)
        if (value - walk->registers[i] <= reach)
            return 1;
    return 0;
}

GLOBAL int variables_put_text(walk_handle handle, __u64 string, __u32 limit)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    char *text = reader ? (char *)item_at(reader, reader->record.size) : 0;
    if (!text || !read_struct(walk, walk->scratch, walk->engine.layout.string_val, string))
        return TEXT_FAILED(ITEM_UNREADABLE);
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 length = field64(walk->scratch, layout->string_len);
    if ((field32(walk->scratch, layout->string_type_info) & layout->string_type_mask) !=
            layout->string_type ||
        length >> 31)
        return TEXT_FAILED(ITEM_TORN);
    __u64 size = length < limit ? length : limit;
    OPAQUE(size);
    if (size > MAX_ITEM_TEXT || !read_target(walk, text, size + 1, string + layout->string_val))
        return TEXT_FAILED(ITEM_UNREADABLE);
    if (size == length && text[size])
        return TEXT_FAILED(ITEM_TORN);
    reader->record.size += padded(size);
    return (int)length;
}

INLINE enum item_kind put_text(walk_handle handle, struct variable_reader *reader, __u64 string,
                               __u32 limit, enum item_kind kind)
{
    int length = variables_put_text(handle, string, limit);
    if (length < 0)
        return -1 - length;
    reader->next.number = length;
    reader->next.text_size = (__u32)length < limit ? (__u32)length : limit;
    return kind;
}

/* PHP changes a string or an array in place only if nothing else holds it, and in a C function. */
INLINE int may_be_changing(walk_handle handle, struct walk *walk)
{
    return field32(walk->scratch, 0) == 1 && !walk->in_interpreter &&
           variables_in_register(handle, walk->zval.value, 0);
}

INLINE enum item_kind describe_object(walk_handle handle, struct walk *walk,
                                      struct variable_reader *reader)
{
    const struct zend_layout *zend = &walk->engine.layout;
    __u64 class = variables_field(handle, walk->zval.value, reader->values.object_class);
    __u64 handlers = variables_field(handle, walk->zval.value, reader->values.object_handlers);
    if ((__u32)variables_field(handle, handlers, reader->values.handlers_offset))
        reader->next.flags |= ITEM_KEEPS_MORE;
    if (variables_is_secret_class(handle, class))
        return ITEM_SENSITIVE;
    enum item_kind kind = put_text(handle, reader, variables_field(handle, class, zend->class_name),
                                   MAX_ITEM_NAME, ITEM_OBJECT);
    reader->next.number =
        (__u32)variables_field(handle, class, reader->layout.class_property_count);
    if (kind != ITEM_OBJECT ||
        !(variables_field(handle, class, zend->class_flags) & reader->layout.acc_enum))
        return kind;
    reader->next.levels = 1; /* its case is a property */
    return ITEM_ENUM;
}

INLINE enum item_kind describe_counted(walk_handle handle, struct walk *walk,
                                       struct variable_reader *reader)
{
    const struct value_layout *layout = &reader->values;
    __u32 type = walk->zval.type;
    reader->next.address = walk->zval.value;
    if (!read_struct(walk, walk->scratch, 8, walk->zval.value))
        return ITEM_UNREADABLE;
    if (!is_live(walk, type))
        return ITEM_TORN;
    if (type == layout->is_object)
        return describe_object(handle, walk, reader);
    if (type == layout->is_resource) {
        reader->next.number =
            (__u32)variables_field(handle, walk->zval.value, layout->resource_handle);
        return ITEM_RESOURCE;
    }
    int is_interned =
        type == layout->is_string && (field32(walk->scratch, walk->engine.layout.string_type_info) &
                                      walk->engine.layout.string_interned);
    if (!is_interned && may_be_changing(handle, walk))
        return ITEM_TORN;
    if (type == layout->is_string)
        return put_text(handle, reader, walk->zval.value, reader->text_bytes, ITEM_STRING);
    __u32 count = 0;
    if (!read_target(walk, &count, sizeof(count), walk->zval.value + layout->array_count))
        return ITEM_UNREADABLE;
    reader->next.number = count;
    return ITEM_ARRAY;
}

/*
 * A number's bits and its type are two stores. The interpreter makes them by the zval's address, or
 * its offset in the frame. The JIT adds a constant to that of a frame, an object or an array.
 */
INLINE int may_be_half_stored(walk_handle handle, const struct walk *walk, __u64 place)
{
    __u64 offset = place - walk->addresses[0];
    __u32 flags = walk->sample.header.flags;
    if ((flags & (SAMPLE_JIT | SAMPLE_STALE | SAMPLE_MAYBE_JIT)) && !is_blocked(walk) &&
        offset < JIT_FRAME_BYTES)
        return 1;
    int is_callers = place > walk->vm_stack && place < walk->addresses[0] &&
                     walk->addresses[0] < walk->vm_stack_end;
    __u32 reach = (flags & SAMPLE_JIT) && !is_callers ? JIT_OBJECT_BYTES : 0;
    return variables_in_register(handle, place, reach) || variables_in_register(handle, offset, 0);
}

/* Returns an enum item_kind. */
GLOBAL int variables_describe(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return ITEM_UNREADABLE;
    __u32 type = walk->zval.type;
    if (type >= ZVAL_OF_KIND(0))
        return (int)type - ZVAL_OF_KIND(0);
    if (type == ZVAL_UNDEFINED)
        return ITEM_UNSET;
    /* A new element holds null, or what was there before, until it gets its value. */
    if ((type == reader->layout.is_null || reader->container.members == MEMBERS_PACKED) &&
        variables_in_register(handle, reader->place, 0))
        return ITEM_TORN;
    if (type == reader->layout.is_null)
        return ITEM_NULL;
    if (type == reader->layout.is_false || type == reader->layout.is_true) {
        reader->next.number = type == reader->layout.is_true;
        return ITEM_BOOL;
    }
    if (type == reader->values.is_long || type == reader->layout.is_double) {
        if (may_be_half_stored(handle, walk, reader->place))
            return ITEM_TORN;
        reader->next.number = walk->zval.value;
        return type == reader->values.is_long ? ITEM_INT : ITEM_FLOAT;
    }
    /* Past the types of values come those of PHP's own, such as a constant not worked out yet. */
    return type <= reader->values.is_resource ? describe_counted(handle, walk, reader)
                                              : ITEM_UNREADABLE;
}

GLOBAL int variables_put(walk_handle handle, __u64 name)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    struct item *item = reader ? item_at(reader, reader->record.size) : 0;
    if (!item || reader->record.size + sizeof(*item) + MAX_ITEM_NAME >= MAX_ITEMS_BYTES)
        return 1;
    reader->record.size += sizeof(*item);
    int length = name ? variables_put_text(handle, name, MAX_ITEM_NAME) : 0;
    if (length > MAX_ITEM_NAME) {
        reader->next.flags |= ITEM_NAME_IS_CUT;
        length = MAX_ITEM_NAME;
    }
    if (length < 0) {
        reader->record.size -= sizeof(*item);
        reader->container.is_cut = 1;
        return 0;
    }
    reader->next.name_size = length;
    reader->next.kind = variables_describe(handle);
    *item = reader->next;
    reader->item_count++;
    return 0;
}
