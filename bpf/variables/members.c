// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Opens the record's frames, arrays and objects, one member at a step. */
#include "bpf/variables/reader.h"

#define STEPS_PER_BATCH 40
#define NO_MORE_MEMBERS 2
#define MAX_POSITIONS 256 /* of one table; those of removed elements count too */

/* Makes a hash table's entries the next members. */
INLINE void open_table(struct walk *walk, struct variable_reader *reader, __u64 table,
                       enum members members)
{
    const struct value_layout *layout = &reader->values;
    struct open_container *container = &reader->container;
    container->members = members;
    container->position = container->end = 0;
    if (!read_struct(walk, walk->scratch, layout->array_count + 4, table)) {
        container->is_cut = 1;
        return;
    }
    container->data = field64(walk->scratch, layout->array_data);
    container->end = field32(walk->scratch, layout->array_used);
    if (field32(walk->scratch, layout->array_flags) & layout->array_packed)
        container->members = members == MEMBERS_DECLARED ? members : MEMBERS_PACKED;
}

INLINE void open_item(walk_handle handle, struct walk *walk, struct variable_reader *reader,
                      const struct item *item)
{
    struct open_container *container = &reader->container;
    container->levels = item->levels - 1;
    container->address = item->address;
    container->most = MAX_MEMBERS;
    if (item->kind == ITEM_FRAME) {
        container->members = MEMBERS_LOCALS;
        container->is_cut = !variables_enter_frame(handle, item->number);
        container->end = container->is_cut ? 0 : reader->frame.count + 1; /* with $this */
        container->most = MAX_VARIABLES_OF_FUNCTION;
    } else if (item->kind == ITEM_ARRAY) {
        open_table(walk, reader, item->address, MEMBERS_ELEMENTS);
    } else {
        __u64 class = variables_field(handle, item->address, reader->values.object_class);
        open_table(walk, reader, class + reader->values.class_properties_info, MEMBERS_DECLARED);
    }
}

GLOBAL int variables_open_next(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    struct item *item = reader ? item_at(reader, reader->container.offset) : 0;
    if (!item || reader->container.offset >= reader->record.size)
        return 1;
    struct open_container *container = &reader->container;
    if (container->members == MEMBERS_NONE && item->levels && item->kind >= ITEM_ARRAY &&
        item->kind != ITEM_RESOURCE) {
        open_item(handle, walk, reader, item);
        return 0;
    }
    if (container->members == MEMBERS_DECLARED) {
        /* A parent's private property that the class declares again is not in its table. */
        __u64 dynamic =
            variables_field(handle, container->address, reader->values.object_properties);
        container->is_cut |= container->declared != item->number;
        container->members = MEMBERS_DYNAMIC;
        if (dynamic)
            open_table(walk, reader, dynamic, MEMBERS_DYNAMIC);
        return 0;
    }
    if (container->members != MEMBERS_NONE && !container->is_cut) {
        item->flags |= ITEM_IS_WHOLE;
        if (item->kind == ITEM_ARRAY && container->found != item->number)
            item->kind = ITEM_TORN;
    }
    *container =
        (struct open_container){.offset = container->offset + sizeof(*item) +
                                          padded(item->name_size) + padded(item->text_size),
                                .number = container->number + 1};
    return 0;
}

/* Returns the address of the zval, or 0 if the entry is none of the members. */
INLINE __u64 find_member(walk_handle handle, struct walk *walk, struct variable_reader *reader,
                         __u32 position, __u64 *name)
{
    const struct value_layout *layout = &reader->values;
    struct open_container *container = &reader->container;
    reader->next.index = position;
    if (container->members == MEMBERS_PACKED)
        return container->data + (__u64)position * layout->array_packed_stride;
    __u64 bucket = container->data + (__u64)position * layout->bucket_size;
    if (!read_struct(walk, walk->scratch, layout->bucket_size, bucket)) {
        container->is_cut = 1;
        return 0;
    }
    *name = field64(walk->scratch, layout->bucket_key);
    reader->next.index = field64(walk->scratch, layout->bucket_hash);
    __u32 type = field8(walk->scratch, layout->zval_type);
    if (container->members != MEMBERS_DECLARED)
        return container->members == MEMBERS_DYNAMIC && type == reader->layout.is_indirect ? 0
                                                                                           : bucket;
    __u64 info = field64(walk->scratch, layout->zval_value);
    __s32 offset = (__s32)variables_field(handle, info, layout->property_offset);
    if (offset <= 0 || (variables_field(handle, info, layout->property_flags) & layout->acc_static))
        return 0;
    container->declared++;
    reader->next.slot = reader->layout.lists_by_offset ? (__u32)offset : container->declared;
    return container->address + offset;
}

GLOBAL int variables_put_member(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 1;
    struct open_container *container = &reader->container;
    if (container->position >= container->end)
        return NO_MORE_MEMBERS;
    __u32 position = container->position++;
    __u64 name = 0;
    if (position > MAX_POSITIONS) {
        container->is_cut = 1;
        container->end = 0;
        return 0;
    }
    reader->next = (struct item){.parent = container->number, .levels = container->levels};
    if (container->members != MEMBERS_LOCALS) {
        variables_load(handle, find_member(handle, walk, reader, position, &name));
        if (walk->zval.type == ZVAL_UNDEFINED || walk->zval.type == ZVAL_OF_KIND(ITEM_UNSET))
            return 0;
        reader->next.flags = name ? 0 : ITEM_HAS_INDEX;
    } else if (position) {
        name = variables_load_local(handle, position - 1) ?: NOT_READ;
    } else if (reader->frame.object) {
        set_zval(walk, reader->values.is_object, reader->frame.object);
    } else {
        return 0;
    }
    if (container->found++ < container->most)
        return variables_put(handle, name);
    container->is_cut = 1;
    container->end = 0;
    return 0;
}

GLOBAL int variables_open_some(walk_handle handle)
{
    NO_UNROLL
    for (int i = 0; i < STEPS_PER_BATCH; i++) {
        int result = variables_put_member(handle);
        if (result == NO_MORE_MEMBERS)
            result = variables_open_next(handle);
        if (result)
            return 1;
    }
    return 0;
}
