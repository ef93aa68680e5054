// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From the frames that have a rule to the record of their values. */
#include "bpf/rules/values.h"

#define NO_FREE_HANDLE 0xffffffffU

INLINE int start_at_handle(walk_handle handle, struct walk *walk, const struct value_layout *layout,
                           __u32 start)
{
    __u64 executor = global_address(handle, walk, walk->engine.executor_globals);
    __u32 next = read_field(walk, executor, layout->eg_objects_free);
    if (start == PATH_UNUSED_OBJECT || next == NO_FREE_HANDLE)
        next = read_field(walk, executor, layout->eg_objects_top);
    return set_zval(walk, next ? layout->is_long : ZVAL_UNKNOWN, next);
}

GLOBAL int walk_path_start(walk_handle handle, __u64 frame, __u32 start, __u32 argument)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    const struct zend_layout *zend = &walk->engine.layout;
    if (start == PATH_FRAME || start == PATH_CALLERS)
        return walk_run_start(handle, frame, start);
    if (start == PATH_GLOBALS)
        return set_zval(walk, layout->eg_symbol_table == ABSENT ? ZVAL_UNKNOWN : layout->is_array,
                        global_address(handle, walk, walk->engine.executor_globals) +
                            layout->eg_symbol_table);
    if (start >= PATH_NEXT_OBJECT)
        return start_at_handle(handle, walk, layout, start);
    if (layout->frame_num_args == ABSENT || layout->frame_first_slot == ABSENT ||
        !read_struct(walk, walk->scratch, zend->frame_size, frame))
        return set_zval(walk, ZVAL_UNKNOWN, 0);
    if (start == PATH_THIS) {
        /* Without an object, PHP 7.0 has 0 here and later ones may have a class. */
        __u64 object = field64(walk->scratch, zend->frame_this);
        int is_object = field8(walk->scratch, zend->frame_call_info) == layout->is_object && object;
        return set_zval(walk, is_object ? layout->is_object : ZVAL_UNKNOWN, object);
    }

    __u32 passed = field32(walk->scratch, layout->frame_num_args);
    __u64 func = field64(walk->scratch, zend->frame_func), slot = argument;
    if (start == PATH_LAST_ARGUMENT)
        slot = (__u32)(passed - 1 - argument);
    /* A PHP function has a variable for each parameter, and further arguments after the rest. */
    int is_internal = read_byte(walk, func + zend->func_type) == zend->type_internal;
    __u32 declared = is_internal ? passed : read_field(walk, func, layout->func_num_args);
    if (slot >= declared) {
        if (slot >= passed)
            return set_zval(walk, ZVAL_UNDEFINED, 0);
        slot += (__u32)(read_field(walk, func, layout->func_last_var) +
                        read_field(walk, func, layout->func_temporaries) - declared);
        slot = (__u32)slot;
    }
    return walk_load_zval(handle, frame + (layout->frame_first_slot + slot) * layout->zval_size);
}

/* Returns whether it is a live string, whose text now follows `value`. */
INLINE int put_string(struct walk *walk, struct value *value, __u64 string)
{
    const struct zend_layout *layout = &walk->engine.layout;
    if (!string || !read_struct(walk, walk->scratch, layout->string_val, string))
        return 0;
    __u32 type_info = field32(walk->scratch, layout->string_type_info);
    __u64 size = field64(walk->scratch, layout->string_len);
    if ((type_info & layout->string_type_mask) != layout->string_type || size >> 31)
        return 0;
    value->is_cut = size > MAX_VALUE_TEXT;
    OPAQUE(size);
    if (size > MAX_VALUE_TEXT)
        size = MAX_VALUE_TEXT;
    const char *text = (const char *)(value + 1);
    if (!read_target(walk, value + 1, size + 1, string + layout->string_val) ||
        (!value->is_cut && text[size]))
        return 0;
    value->size = size;
    return 1;
}

INLINE int put_c_string(struct walk *walk, struct value *value, __u64 address)
{
    long size = port_read_text(walk, value + 1, MAX_VALUE_TEXT + 2, address);
    if (size <= 0) {
        read_byte(walk, address); /* which notes the fault */
        return 0;
    }
    value->is_cut = size == MAX_VALUE_TEXT + 2;
    value->size = size - 1 - value->is_cut;
    return 1;
}

INLINE enum value_form fill_value(struct walk *walk, const struct value_layout *layout,
                                  struct value *value)
{
    __u32 type = walk->zval.type;
    __u64 address = walk->zval.value;
    if (type == ZVAL_C_STRING)
        return put_c_string(walk, value, address) ? VALUE_IS_TEXT : VALUE_IS_UNKNOWN;
    if (type == layout->is_long || type == layout->is_double) {
        value->number = address;
        return type == layout->is_long ? VALUE_IS_NUMBER : VALUE_IS_FLOAT;
    }
    if (type == layout->is_resource) {
        value->number = (__u32)read_field(walk, address, layout->resource_handle);
        return VALUE_IS_RESOURCE;
    }
    if (type == layout->is_object) {
        value->number = (__u32)read_field(walk, address, layout->object_handle);
        address = read_field(walk, read_field(walk, address, layout->object_class),
                             walk->engine.layout.class_name);
        put_string(walk, value, address);
        return value->number ? VALUE_IS_OBJECT : VALUE_IS_UNKNOWN;
    }
    if (type == layout->is_string)
        return put_string(walk, value, address) ? VALUE_IS_TEXT : VALUE_IS_UNKNOWN;
    return type <= layout->is_array ? VALUE_IS_EMPTY : VALUE_IS_UNKNOWN;
}

GLOBAL int walk_put_value(walk_handle handle, __u32 owner)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    struct values_record *record = layout ? port_values(walk) : 0;
    __u64 used = record ? record->size & ~7U : 0;
    OPAQUE(used);
    if (!record || used > MAX_VALUES_BYTES)
        return 1;
    struct value *value = (struct value *)((char *)record->values + used);
    *value = (struct value){.call = owner, .fact = owner >> FACT_SHIFT};
    value->type = fill_value(walk, layout, value);
    record->size = used + sizeof(*value) + ((value->size + 7) & ~7U);
    return 0;
}

/* Returns non-zero if the call has no more values, or the record no room. */
GLOBAL int walk_call_value(walk_handle handle, __u32 call, __u32 index)
{
    struct walk *walk = port_walk(handle);
    const struct rule_paths *rule =
        walk ? port_rule_paths(walk, walk->call_rules[call & MAX_MARKED_CALLS]) : 0;
    if (!rule || index >= rule->count)
        return 1;
    const struct value_path *path = &rule->paths[index % MAX_RULE_VALUES];
    walk_path_start(handle, walk->call_frames[call % MAX_CALLS_WITH_VALUES], path->start,
                    path->argument);
    NO_UNROLL
    for (__u32 i = 0; i < MAX_PATH_STEPS && i < path->step_count; i++) {
        walk->step = path->steps[i];
        walk_take_step(handle);
    }
    return walk_put_value(handle, call);
}

GLOBAL int walk_call_values(walk_handle handle, __u32 call)
{
    __u32 count = 0;
    NO_UNROLL
    while (count < MAX_RULE_VALUES && !walk_call_value(handle, call, count))
        count++;
    return (int)count;
}

GLOBAL int walk_values(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    walk_mark_root(handle);
    struct values_record *record = walk && walk->call_count ? begin_values(walk) : 0;
    if (!record)
        return 0;
    /* Given an array here, clang 14 crashes under UBSan. */
    __builtin_memcpy(__builtin_assume_aligned(&record->rules[0], 8),
                     __builtin_assume_aligned(&walk->call_rules[0], 8), sizeof(record->rules));
    if ((walk->config.flags & CONFIG_CLI_VALUES) && walk->engine.server != SERVER_BUILT_IN)
        return 0;
    NO_UNROLL
    for (__u32 call = 1; call <= MAX_CALLS_WITH_VALUES && call <= walk->call_count; call++)
        walk_call_values(handle, call);
    return 0;
}
