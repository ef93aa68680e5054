/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reads the values that rules name. A port with rules declares, besides the walker's functions:
 *
 *   __u32 port_rule_number(struct walk *, __u64 key);                       0 if there is none
 *   const struct rule_paths *port_rule_paths(struct walk *, __u32 number);  these may give NULL
 *   const struct value_layout *port_value_layout(struct walk *);
 *   struct values_record *port_values(struct walk *);
 */
#pragma once

#include "bpf/walker/port.h"

/* Types of walk.zval besides PHP's own. */
enum {
    ZVAL_UNDEFINED = 0, /* as in PHP */
    ZVAL_UNKNOWN = 0x100,
    ZVAL_C_STRING,
};

#define NOT_READ 1 /* in place of a zval's address */

/* 0 if it cannot be read. A field that the layout lacks cannot. */
INLINE __u64 read_field(struct walk *walk, __u64 base, __u32 offset)
{
    return base && offset != ABSENT ? read_word(walk, base + offset) : 0;
}

INLINE int set_zval(struct walk *walk, __u32 type, __u64 value)
{
    walk->zval = (struct zval_copy){.value = value, .type = type};
    return 0;
}

/* Empties the port's record, for the sample to come. */
INLINE struct values_record *begin_values(struct walk *walk)
{
    struct values_record *record = port_values(walk);
    if (record) {
        record->type = RECORD_VALUES;
        record->cpu = walk->sample.header.cpu;
        record->size = 0;
        walk->sample.header.flags |= SAMPLE_VALUES;
    }
    return record;
}

/* Reads the zval at this address into walk.zval, or what it refers to. */
int walk_load_zval(walk_handle handle, __u64 address);
/* Moves walk.zval on by walk.step. */
int walk_take_step(walk_handle handle);
/* The address of the zval in this table that walk.step names; 0 if there is none. */
__u64 walk_find_entry(walk_handle handle, __u64 table);
int walk_is_key(walk_handle handle, __u64 string);
/* Appends walk.zval to the port's record, for a call or for a fact << FACT_SHIFT. */
#define FACT_SHIFT 8
int walk_put_value(walk_handle handle, __u32 owner);
int walk_path_start(walk_handle handle, __u64 frame, __u32 start, __u32 argument);
int walk_mark_root(walk_handle handle);
int walk_run_start(walk_handle handle, __u64 frame, __u32 start);
__u64 walk_hash_frame(walk_handle handle, __u64 frame, __u64 result);
__u64 walk_hash_slots(walk_handle handle, __u64 address, __u64 size, __u64 result);
int walk_call_values(walk_handle handle, __u32 call);
int walk_call_value(walk_handle handle, __u32 call, __u32 index);
__u64 walk_name_hash(walk_handle handle, __u64 string);

/* The address of the zval that walk.step names; 0 if there is none, or NOT_READ. */
INLINE __u64 find_property(walk_handle handle, struct walk *walk, const struct value_layout *layout,
                           __u64 object)
{
    __u64 class = read_field(walk, object, layout->object_class);
    if (!class || layout->class_properties_info == ABSENT)
        return NOT_READ;
    __u64 entry = walk_find_entry(handle, class + layout->class_properties_info);
    if (entry == NOT_READ)
        return NOT_READ;
    if (!entry) {
        __u64 dynamic = read_field(walk, object, layout->object_properties);
        return dynamic ? walk_find_entry(handle, dynamic) : 0;
    }
    __u64 info = read_field(walk, entry, layout->zval_value);
    __s32 offset = (__s32)read_field(walk, info, layout->property_offset);
    int is_static = (read_field(walk, info, layout->property_flags) & layout->acc_static) != 0;
    return offset > 0 && !is_static ? object + offset : NOT_READ;
}
