// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A frame's variables. */
#include "bpf/variables/reader.h"
#include "bpf/walker/cache.h"

/* Of the function in walk.func. */
GLOBAL int variables_describe_code(walk_handle handle, __u32 index)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    struct frame_code *code = &reader->frame.code;
    code->opcodes = field64(walk->func, layout->func_opcodes);
    code->op_count = field32(walk->func, layout->func_last);
    code->span = in_opcache(walk, code->opcodes) ? walk->opcache_prefix : walk->request_prefix;
    if (index == 0 || walk->addresses[0] == reader->frame.address) {
        __u64 running = walk->registers[REGISTER_OPLINE];
        if (walk->registers[REGISTER_TAIL_CALL_FRAME] == reader->frame.address)
            running = walk->registers[REGISTER_TAIL_CALL_OPLINE];
        if (running - code->opcodes < (__u64)code->op_count * layout->op_size)
            code->opline = running;
        if (walk->sample.header.flags & (SAMPLE_JIT | SAMPLE_STALE | SAMPLE_MAYBE_JIT))
            code->opline = 0;
    }
    /* Only opcache optimises, and not where variables can be reached by name. */
    if (field64(walk->func, layout->func_refcount) || reader->frame.table)
        return 0;
    if (!field32(walk->func, reader->layout.func_try_count))
        code->flags |= CODE_IS_OPTIMISED;
    if (walk_note_jit(handle))
        code->flags |= CODE_MAY_BE_JIT;
    return 0;
}

INLINE __u64 hidden_slots(walk_handle handle, struct walk *walk, struct variable_reader *reader,
                          __u64 func)
{
    if (field64(walk->func, walk->engine.layout.func_name))
        return variables_hidden_slots(handle, func);
    __u64 executor = global_address(handle, walk, walk->engine.executor_globals);
    if (reader->layout.func_attributes == ABSENT ||
        reader->frame.table == executor + reader->layout.eg_symbol_table)
        return 0;
    func = variables_includer(handle, reader->frame.address);
    return !func || variables_hidden_slots(handle, func) ? ~0ULL : 0;
}

GLOBAL int variables_enter_frame(walk_handle handle, __u32 index)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    const struct zend_layout *zend = &walk->engine.layout;
    const struct variable_layout *layout = &reader->layout;
    struct open_frame *frame = &reader->frame;
    *frame = (struct open_frame){.address = frame_address(walk, index)};
    if (!frame->address || !read_struct(walk, walk->scratch, zend->frame_size, frame->address))
        return 0;
    __u64 func = field64(walk->scratch, zend->frame_func);
    __u32 call_info = field32(walk->scratch, zend->frame_call_info);
    frame->code.opline = field64(walk->scratch, zend->frame_opline);
    if ((__u8)call_info == reader->values.is_object)
        frame->object = field64(walk->scratch, zend->frame_this);
    if (!layout->call_has_symbol_table ||
        (call_info & (layout->call_has_symbol_table | zend->call_code)))
        frame->table = field64(walk->scratch, layout->frame_symbol_table);

    __u32 end = larger(larger(zend->func_refcount, zend->func_opcodes),
                       larger(layout->func_vars, layout->func_try_count));
    if (read_byte(walk, func + zend->func_type) == zend->type_internal ||
        !read_struct(walk, walk->func, end + 8, func))
        return 0;
    frame->names = field64(walk->func, layout->func_vars);
    frame->count = field32(walk->func, reader->values.func_last_var);
    variables_describe_code(handle, index);
    frame->hidden = hidden_slots(handle, walk, reader, func);
    return 1;
}

/* Of reader.frame. Non-zero if the record is full. */
GLOBAL int variables_put_frame(walk_handle handle, __u32 index, __u32 levels)
{
    struct variable_reader *reader = reader_of(port_walk(handle));
    struct item *item = reader ? item_at(reader, reader->record.size) : 0;
    if (!item)
        return 1;
    *item = (struct item){.kind = ITEM_FRAME,
                          .levels = levels,
                          .parent = NO_PARENT,
                          .text_size = sizeof(struct frame_code),
                          .number = index};
    *(struct frame_code *)(item + 1) = reader->frame.code;
    reader->record.size += sizeof(*item) + sizeof(struct frame_code);
    reader->item_count++;
    return 0;
}

GLOBAL int variables_set_key(walk_handle handle, __u64 string)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    __u64 size = variables_field(handle, string, walk->engine.layout.string_len);
    walk->step =
        (struct path_step){.kind = STEP_KEY,
                           .size = size,
                           .hash = variables_field(handle, string, reader->layout.string_hash)};
    if (size > sizeof(walk->step.name))
        size = sizeof(walk->step.name);
    OPAQUE(size);
    return walk->step.hash && size <= sizeof(walk->step.name) &&
           read_target(walk, walk->step.name, size, string + walk->engine.layout.string_val);
}

INLINE enum holding holding_of(const struct walk *walk, const struct variable_reader *reader)
{
    __u32 type = walk->zval.type;
    if (reader->was_reference || type >= reader->values.is_resource)
        return HOLDS_FOR_SURE;
    if (type == reader->values.is_object)
        return HOLDS_OBJECT;
    return type < reader->values.is_string ? HOLDS_SCALAR : HOLDS_STRING_OR_ARRAY;
}

GLOBAL __u64 variables_load_local(walk_handle handle, __u32 slot)
{
    struct walk *walk = port_walk(handle);
    struct variable_reader *reader = reader_of(walk);
    if (!reader)
        return 0;
    const struct open_frame *frame = &reader->frame;
    __u64 name = read_word(walk, frame->names + 8ULL * slot);
    if (frame->hidden >> (slot < 63 ? slot : 63) & 1) {
        set_no_value(walk, ITEM_SENSITIVE);
        return name;
    }
    __u64 address =
        frame->address + (reader->values.frame_first_slot + (__u64)slot) * reader->values.zval_size;
    /* Included code moves the values to its own frame, and leaves dead copies in the slots. */
    if (frame->table)
        address =
            variables_set_key(handle, name) ? walk_find_entry(handle, frame->table) : NOT_READ;
    variables_load(handle, address);
    reader->next.slot = slot;
    reader->next.holding = holding_of(walk, reader);
    /* The JIT may store a number's type, and leave any bits beside it. */
    if ((frame->code.flags & CODE_MAY_BE_JIT) && !reader->was_reference &&
        (walk->zval.type == reader->values.is_long || walk->zval.type == reader->layout.is_double))
        set_no_value(walk, ITEM_IN_JIT);
    return name;
}
