// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The variables that are asked for by name, and the order of a reading. */
#include "bpf/variables/reader.h"
#include "bpf/walker/cache.h"

#define BATCHES 76
#define MANY_ITEMS 32
#define TRIES_PER_BATCH 32
#define MAX_SEARCHED 512
#define SEARCH_ENDED (-1)
#define SEARCH_FAILED (-2)
#define NO_FUNCTION 1 /* as a key that no function has */

/* Inline, as calls from here reach BPF's limit of eight frames. */
INLINE __u64 function_key(walk_handle handle, struct walk *walk, __u32 index)
{
    __u64 frame = frame_address(walk, index);
    if (!frame)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 id = mix(walk->content_prefix + KEY_FUNCTION_KEY,
                   walk->sample.frames[addressed(index)].function);
    __u64 key = cache_get(walk, BY_CONTENT, id);
    if (key || !read_struct(walk, walk->func, larger(layout->func_name, layout->func_scope) + 8,
                            variables_field(handle, frame, layout->frame_func)))
        return key;
    key = NO_FUNCTION;
    if (field64(walk->func, layout->func_name)) {
        __u64 class = field64(walk->func, layout->func_scope);
        if (class) {
            class = walk_name_hash(handle, variables_field(handle, class, layout->class_name));
            if (!class)
                return 0;
        }
        key = walk_name_hash(handle, field64(walk->func, layout->func_name));
        if (!key)
            return 0;
        key = FUNCTION_KEY(class, key);
    }
    cache_put(walk, BY_CONTENT, id, key);
    return key;
}

/* Returns 0 to go on, or else what the search does. */
GLOBAL int variables_try_next(walk_handle handle, __u32 is_frame, __u64 function)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return SEARCH_FAILED;
    __u32 index = reader->cursor++;
    if (index >= (is_frame ? walk->sample.header.frame_count : reader->frame.count))
        return SEARCH_ENDED;
    if (is_frame)
        return function_key(handle, walk, index) == function ? (int)index + 1 : 0;
    __u64 name = read_word(walk, reader->frame.names + 8ULL * index);
    int is_key = name ? walk_is_key(handle, name) : -1;
    return is_key < 0 ? SEARCH_FAILED : is_key ? (int)index + 1 : 0;
}

/*
 * The number, from 1, of the innermost frame of that function, or else of the slot of reader.frame
 * that walk.step names; or SEARCH_*. Two short loops verify faster than one.
 */
GLOBAL int variables_search_some(walk_handle handle, __u32 is_frame, __u64 function)
{
    if (!reader_of(port_walk(handle)))
        return SEARCH_FAILED;
    NO_UNROLL
    for (int i = 0; i < TRIES_PER_BATCH; i++) {
        int result = variables_try_next(handle, is_frame, function);
        if (result)
            return result;
    }
    return 0;
}

GLOBAL int variables_search(walk_handle handle, __u32 is_frame, __u64 function)
{
    struct variable_reader *reader = reader_of(port_walk(handle));
    if (!reader)
        return SEARCH_FAILED;
    reader->cursor = 0;
    NO_UNROLL
    for (int i = 0; i < MAX_SEARCHED / TRIES_PER_BATCH; i++) {
        int result = variables_search_some(handle, is_frame, function);
        if (result)
            return result;
    }
    return SEARCH_FAILED;
}

INLINE int load_local(walk_handle handle, struct walk *walk, struct variable_reader *reader,
                      const struct asked_variable *asked)
{
    int index = variables_search(handle, 1, asked->function);
    if (index < 0) {
        const struct sample_header *header = &walk->sample.header;
        int has_seen_all =
            header->root == ROOT_REACHED && !header->fault_address && index == SEARCH_ENDED;
        return set_no_value(walk, has_seen_all ? ITEM_NOT_RUNNING : ITEM_UNREADABLE);
    }
    if (!variables_enter_frame(handle, --index))
        return set_no_value(walk, ITEM_NOT_FOUND);
    reader->next.parent = reader->item_count;
    variables_put_frame(handle, index, 0);
    if (asked->scope == SCOPE_THIS)
        return reader->frame.object ? set_zval(walk, reader->values.is_object, reader->frame.object)
                                    : set_no_value(walk, ITEM_UNSET);
    walk->step = asked->name;
    int slot = variables_search(handle, 0, 0);
    if (slot > 0)
        variables_load_local(handle, slot - 1);
    else if (slot == SEARCH_ENDED && reader->frame.table) /* extract() may have made it */
        variables_load(handle, walk_find_entry(handle, reader->frame.table));
    else
        set_no_value(walk, slot == SEARCH_ENDED ? ITEM_NOT_FOUND : ITEM_UNREADABLE);
    return 0;
}

/* The property is walk.step. */
GLOBAL int variables_load_static(walk_handle handle, __u64 class)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    const struct variable_layout *layout = &reader->layout;
    __u64 entry = walk_find_entry(handle, class + reader->values.class_properties_info);
    __u64 info = entry > NOT_READ ? variables_field(handle, entry, reader->values.zval_value) : 0;
    /* A subclass shares the property with the class that declares it. */
    class = variables_field(handle, info, layout->property_class);
    if (!class)
        return set_no_value(walk, entry ? ITEM_UNREADABLE : ITEM_NOT_FOUND);
    if (!(variables_field(handle, info, reader->values.property_flags) & reader->values.acc_static))
        return set_no_value(walk, ITEM_NOT_FOUND);

    __u64 table = 0, pointer = 0;
    if (!read_target(walk, &table, sizeof(table), class + layout->class_statics))
        return set_no_value(walk, ITEM_UNREADABLE);
    if (table & 1) {
        __u64 compiler = global_address(handle, walk, walk->engine.compiler_globals);
        pointer = variables_field(handle, compiler, layout->cg_map_ptr_base) + table -
                  layout->map_ptr_bias;
    } else if (layout->map_ptr_is_indirect) {
        pointer = table;
    }
    if (pointer && !read_target(walk, &table, sizeof(table), pointer))
        return set_no_value(walk, ITEM_UNREADABLE);
    /* A request gets its own copy of the defaults when it first uses one. */
    table = table ?: variables_field(handle, class, layout->class_default_statics);
    __u64 index = (__u32)variables_field(handle, info, reader->values.property_offset);
    return variables_load(handle, table ? table + index * reader->values.zval_size : NOT_READ);
}

INLINE int load_global(walk_handle handle, struct walk *walk, struct variable_reader *reader,
                       const struct asked_variable *asked)
{
    /* With no frame, the request's tables may be gone. */
    if (!walk->sample.header.frame_count)
        return set_no_value(walk, ITEM_NOT_RUNNING);
    __u64 executor = global_address(handle, walk, walk->engine.executor_globals);
    if (asked->scope == SCOPE_GLOBAL) {
        walk->step = asked->name;
        return variables_load(handle,
                              walk_find_entry(handle, executor + reader->layout.eg_symbol_table));
    }
    walk->step = asked->class_name;
    __u64 entry =
        walk_find_entry(handle, variables_field(handle, executor, reader->layout.eg_class_table));
    if (entry <= NOT_READ)
        return set_no_value(walk, entry ? ITEM_UNREADABLE : ITEM_NO_CLASS);
    walk->step = asked->name;
    return variables_load_static(handle, variables_field(handle, entry, reader->values.zval_value));
}

/* Moves walk.zval on by walk.step. As with `??`, a path that does not fit leads to nothing. */
GLOBAL int variables_take_step(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader || walk->zval.type >= ZVAL_OF_KIND(0))
        return 0;
    const struct value_layout *layout = &reader->values;
    __u64 address = 0, value = walk->zval.value;
    if (walk->step.kind != STEP_PROPERTY && walk->zval.type == layout->is_array) {
        address = walk_find_entry(handle, value);
    } else if (walk->zval.type == layout->is_object) {
        if (variables_is_secret_class(handle, variables_field(handle, value, layout->object_class)))
            return set_no_value(walk, ITEM_SENSITIVE);
        /* ArrayAccess would take a call. */
        address = walk->step.kind == STEP_PROPERTY ? find_property(handle, walk, layout, value)
                                                   : NOT_READ;
    }
    return variables_load(handle, address);
}

/* Takes the path from walk.zval, and puts what it leads to. */
GLOBAL int variables_follow(walk_handle handle, __u32 index)
{
    struct walk *walk = port_walk(handle);
    const struct variable_plan *plan = reader_of(walk) ? port_variable_plan(walk) : 0;
    if (!plan)
        return 1;
    const struct asked_variable *asked = &plan->asked[index % MAX_ASKED_VARIABLES];
    NO_UNROLL
    for (__u32 i = 0; i < MAX_PATH_STEPS && i < asked->path.step_count; i++) {
        walk->step = asked->path.steps[i];
        variables_take_step(handle);
    }
    return variables_put(handle, 0);
}

GLOBAL int variables_answer(walk_handle handle, __u32 index)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    const struct variable_plan *plan = reader ? port_variable_plan(walk) : 0;
    if (!plan || index >= plan->count)
        return 1;
    const struct asked_variable *asked = &plan->asked[index % MAX_ASKED_VARIABLES];
    reader->next = (struct item){.parent = NO_PARENT, .asked = index + 1, .levels = plan->levels};
    if (!reader->layout.is_usable)
        set_no_value(walk, ITEM_UNREADABLE);
    else if (asked->scope == SCOPE_LOCAL || asked->scope == SCOPE_THIS)
        load_local(handle, walk, reader, asked);
    else
        load_global(handle, walk, reader, asked);
    return variables_follow(handle, index);
}

/* Returns non-zero past the last frame. */
GLOBAL int variables_add_frame(walk_handle handle, __u32 index)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    const struct variable_plan *plan = reader ? port_variable_plan(walk) : 0;
    if (!plan || !plan->has_locals || !reader->layout.is_usable ||
        index >= walk->sample.header.frame_count)
        return 1;
    return variables_enter_frame(handle, index) &&
           variables_put_frame(handle, index, plan->local_levels + 1);
}

GLOBAL int variables_begin(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 1;
    reader->record.type = RECORD_VARIABLES;
    reader->record.cpu = walk->sample.header.cpu;
    reader->record.size = reader->item_count = 0;
    reader->container = (struct open_container){0};
    const struct variable_plan *plan = port_variable_plan(walk);
    const struct value_layout *values = port_value_layout(walk);
    const struct variable_layout *layout = port_variable_layout(walk);
    if (!plan || !values || !layout)
        return 1;
    reader->values = *values;
    reader->layout = *layout;
    reader->text_bytes = plan->text_bytes;
    return 0;
}

GLOBAL int walk_variables(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader || variables_begin(handle))
        return 0;
    NO_UNROLL
    for (int i = 0; i < MAX_ASKED_VARIABLES && !variables_answer(handle, i); i++)
        continue;
    NO_UNROLL
    for (int i = 0; i < MAX_FRAMES_WITH_LOCALS && !variables_add_frame(handle, i); i++)
        continue;
    NO_UNROLL
    for (int i = 0; i < BATCHES; i++)
        if (variables_open_some(handle))
            break;
    walk->was_long |= reader->item_count > MANY_ITEMS;
    return 0;
}
