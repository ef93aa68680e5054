/* What a call's frame holds: variables, arguments, $this, and the values of unfinished work. */
#include "heap/reader.h"

#define STACK_PREVIOUS_AT 16 /* in a page's header, after its top and its end */
#define MAX_PENDING_CALLS 64

/* Zend/zend_compile.h; offsets/probe.c asserts it. */
struct live_range {
    uint32_t slot_and_kind, start, end;
};
#define LIVE_KIND_MASK 7U
#define LIVE_SILENCE 2
#define LIVE_ROPE 3
#define TEMPORARY_OPERAND 6

void absorb_stack(struct reader *reader, uint32_t node, uint64_t page)
{
    for (struct block block; (block = absorb(reader, node, page)).owner;)
        page = word_at(reader, block.address + STACK_PREVIOUS_AT);
}

/* What the running instruction works on, such as the array that fetchAll() is filling. */
static void note_operands(struct reader *reader, uint32_t node, uint64_t frame)
{
    const struct php_layout *layout = reader->layout;
    uint64_t op = word_at(reader, frame + layout->frame_opline);
    const uint32_t types[] = {layout->op_op1_type, layout->op_op2_type, layout->op_result_type};
    const uint32_t slots[] = {layout->op_op1, layout->op_op2, layout->op_result};
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (byte_at(reader, op + types[i]) & TEMPORARY_OPERAND)
            ARRAY_PUSH(reader->temporaries, (struct area){frame + u32_at(reader, op + slots[i]),
                                                          layout->zval_size, node});
}

static bool runs_user_code(struct reader *reader, uint64_t frame)
{
    uint64_t function = word_at(reader, frame + reader->layout->frame_func);
    return function &&
           byte_at(reader, function + reader->layout->func_type) != reader->layout->type_internal;
}

void link_frames(struct reader *reader, uint32_t from, uint64_t frame, size_t limit)
{
    const struct php_layout *layout = reader->layout;
    ARRAY(uint64_t) frames = {0};
    for (; frame && frames.count < limit && may_step(reader) && is_new(reader, frame);
         frame = word_at(reader, frame + layout->frame_prev))
        ARRAY_PUSH(frames, frame);
    /* The outermost comes first: what several frames share is named after it. */
    while (frames.count) {
        frame = frames.items[--frames.count];
        uint64_t function = word_at(reader, frame + layout->frame_func);
        if (!function || !heap_region(reader->copy, frame))
            continue;
        uint32_t node =
            add_child(reader, from, NODE_FRAME, frame, name_of_function(reader, function));
        /* Until PHP code returns, the slot of its result has whatever was there before. */
        if (runs_user_code(reader, frame) &&
            !(frames.count && runs_user_code(reader, frames.items[frames.count - 1])))
            note_operands(reader, node, frame);
        /* Pages of a fiber's stack. A generator's frame has a block of its own. */
        if (limit > 1 &&
            !(layout->call_generator != ABSENT &&
              u32_at(reader, frame + layout->frame_call_info) & layout->call_generator))
            absorb(reader, from == ROOT_NODE ? reader->vm_stack : from, frame);
    }
    ARRAY_FREE(frames);
}

static uint64_t slot_of(const struct reader *reader, uint64_t frame, uint64_t number)
{
    return frame + (reader->layout->frame_first_slot + number) * reader->layout->zval_size;
}

static uint64_t count_slots(struct reader *reader, uint64_t frame, uint64_t first, uint64_t count)
{
    uint64_t slot = slot_of(reader, frame, first);
    return heap_region(reader->copy, slot)
               ? count_within(reader, slot, count, reader->layout->zval_size)
               : 0;
}

static void link_arguments(struct reader *reader, uint32_t node, uint64_t frame, uint64_t first,
                           uint64_t count)
{
    count = count_slots(reader, frame, first, count);
    for (uint64_t i = 0; i < count && may_step(reader); i++)
        link_value(reader, node, reader->names.arguments, slot_of(reader, frame, first + i));
}

/*
 * Included code, and a function that calls extract() or the like, has a table of its variables. The
 * slots of a frame are stale while code that it has included runs, and the table is not.
 */
static bool link_symbol_table(struct reader *reader, uint32_t node, uint64_t frame)
{
    const struct php_layout *layout = reader->layout;
    uint64_t table = word_at(reader, frame + layout->frame_symbol_table);
    if (!table ||
        (layout->call_has_symbol_table != ABSENT &&
         !(u32_at(reader, frame + layout->frame_call_info) & layout->call_has_symbol_table)))
        return false;
    if (absorb(reader, node, table).owner)
        link_variables(reader, node, table);
    return true;
}

static void link_slots(struct reader *reader, uint32_t node, uint64_t frame, uint64_t function)
{
    const struct php_layout *layout = reader->layout;
    uint64_t names = word_at(reader, function + layout->func_vars);
    uint32_t count =
        count_slots(reader, frame, 0, u32_at(reader, function + layout->func_last_var));
    for (uint64_t i = 0; i < count && may_step(reader); i++) {
        uint64_t slot = slot_of(reader, frame, i);
        uint32_t value =
            node_of_value(reader, word_at(reader, slot), byte_at(reader, slot + layout->zval_type));
        if (value)
            graph_add_edge(&reader->graph, node, value,
                           name_of_string(reader, "$", word_at(reader, names + 8 * i)));
    }
}

/* Such as the array that a foreach goes through. */
static void link_live_temporaries(struct reader *reader, uint32_t node, uint64_t frame,
                                  uint64_t function)
{
    const struct php_layout *layout = reader->layout;
    if (layout->func_live_ranges == ABSENT)
        return;
    uint64_t ranges = word_at(reader, function + layout->func_live_ranges);
    uint32_t count =
        count_within(reader, ranges, u32_at(reader, function + layout->func_live_range_count),
                     sizeof(struct live_range));
    uint64_t now = (word_at(reader, frame + layout->frame_opline) -
                    word_at(reader, function + layout->func_opcodes)) /
                   layout->op_size;
    for (uint64_t i = 0; i < count && may_step(reader); i++) {
        struct live_range range;
        heap_read(reader->copy, ranges + i * sizeof(range), &range, sizeof(range));
        uint32_t kind = range.slot_and_kind & LIVE_KIND_MASK;
        if (range.start <= now && now < range.end && kind != LIVE_SILENCE && kind != LIVE_ROPE)
            link_value(reader, node, reader->names.temporaries,
                       frame + (range.slot_and_kind & ~LIVE_KIND_MASK));
    }
}

/* Nothing tells how many of its arguments a call that is being prepared has got. */
static void note_pending_calls(struct reader *reader, uint32_t node, uint64_t frame)
{
    const struct php_layout *layout = reader->layout;
    uint64_t call = word_at(reader, frame + layout->frame_call);
    for (int i = 0; call && i < MAX_PENDING_CALLS && may_step(reader); i++) {
        uint64_t size =
            count_slots(reader, call, 0, u32_at(reader, call + layout->frame_num_args)) *
            layout->zval_size;
        ARRAY_PUSH(reader->temporaries, (struct area){slot_of(reader, call, 0), size, node});
        ARRAY_PUSH(reader->temporaries,
                   (struct area){call + layout->frame_this, layout->zval_size, node});
        reader->steps_left -= 16;
        call = word_at(reader, call + layout->frame_prev);
    }
}

void expand_frame(struct reader *reader, uint32_t node, uint64_t frame)
{
    const struct php_layout *layout = reader->layout;
    uint64_t function = word_at(reader, frame + layout->frame_func);
    uint32_t info = u32_at(reader, frame + layout->frame_call_info);
    uint32_t given = u32_at(reader, frame + layout->frame_num_args);
    link_value(reader, node, reader->names.this, frame + layout->frame_this);
    if (info & layout->call_closure)
        link_pointer(reader, node, reader->names.closure, function - layout->closure_func,
                     layout->is_object);
    if (layout->call_has_named_args != ABSENT && info & layout->call_has_named_args)
        link_pointer(reader, node, reader->names.arguments,
                     word_at(reader, frame + layout->frame_named_args), layout->is_array);
    if (byte_at(reader, function + layout->func_type) == layout->type_internal) {
        link_arguments(reader, node, frame, 0, given);
        return;
    }
    if (!link_symbol_table(reader, node, frame))
        link_slots(reader, node, frame, function);
    uint64_t variables = u32_at(reader, function + layout->func_last_var);
    uint64_t temporaries = u32_at(reader, function + layout->func_temporaries);
    uint32_t declared = u32_at(reader, function + layout->func_num_args);
    if (given > declared && !(info & layout->call_code))
        link_arguments(reader, node, frame, variables + temporaries, given - declared);
    link_live_temporaries(reader, node, frame, function);
    note_pending_calls(reader, node, frame);
    ARRAY_PUSH(reader->code, (struct area){frame + layout->frame_func, 8, ROOT_NODE});
}
