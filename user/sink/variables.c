#include "sink/variables.h"

#include <string.h>

#include "php/arguments.h"
#include "symbol/frames.h"

static enum function_kind kind_of(const struct symbols *symbols, uint32_t stack)
{
    return symbol_frame_function(symbols, symbol_stack(symbols, stack)->frame)->kind;
}

struct frame_depths frame_depths(const struct symbols *symbols, uint32_t stack,
                                 const struct sample_record *sample, int max_depth)
{
    struct frame_depths depths;
    size_t count = sample->header.frame_count, depth = 0;
    if (count > (size_t)max_depth)
        count = max_depth / 2;
    for (size_t i = 0; i < COUNT_OF(depths.of); i++) {
        depths.of[i] = NO_FRAME;
        if (i >= count || sample->frames[i].function < FIRST_ID) /* with no name, it is a marker */
            continue;
        for (; stack && kind_of(symbols, stack) > FUNCTION_INTERNAL; depth++)
            stack = symbol_stack(symbols, stack)->caller;
        /* A frameless call that a stale opline names is not in the stack. */
        if (!stack || (i == 0 && (sample->header.flags & SAMPLE_FRAMELESS) &&
                       kind_of(symbols, stack) == FUNCTION_PHP))
            continue;
        depths.of[i] = depth++;
        stack = symbol_stack(symbols, stack)->caller;
    }
    return depths;
}

void arguments_of_stack(const struct outside *outside, const struct php_layout *layout,
                        const struct frame_depths *depths, struct snapshot_thread *thread)
{
    for (size_t i = 0; i < COUNT_OF(depths->of); i++) {
        uint64_t frame = depths->of[i] == NO_FRAME ? 0 : outside_frame_address(outside, i);
        argument_list arguments = {0};
        if (frame)
            php_read_arguments(thread->pid, layout, frame, &arguments);
        if (arguments.count)
            ARRAY_PUSH(thread->calls,
                       (struct snapshot_call){
                           depths->of[i], {arguments.items, arguments.count, arguments.capacity}});
    }
}

variable_list variables_of_stack(struct variables *variables, const struct symbols *symbols,
                                 uint32_t stack, int max_depth)
{
    struct frame_depths depths =
        frame_depths(symbols, stack, variables_sample(variables), max_depth);
    variable_list list = variables_list(variables);
    size_t kept = 0;
    ARRAY_FOR_EACH (variable, list) {
        if (variable->frame < COUNT_OF(depths.of) && depths.of[variable->frame] != NO_FRAME) {
            variable->frame = depths.of[variable->frame];
        } else if (variable->frame != NO_FRAME) {
            variable_free(variable);
            continue;
        }
        list.items[kept++] = *variable;
    }
    list.count = kept;
    return list;
}

void variables_confirm(variable_list *list, const variable_list *again)
{
    for (size_t i = 0; i < list->count; i++) {
        struct variable *first = &list->items[i];
        if (i < again->count && variable_compare(first, &again->items[i]) == 0)
            continue;
        free(first->value);
        *first = (struct variable){.frame = first->frame, .name = first->name, .note = NOTE_TORN};
    }
}

bool variables_are_elsewhere(const struct snapshot *snapshot)
{
    /* Each thread has them first, in the same order. */
    for (size_t i = 0; i < MAX_ASKED_VARIABLES; i++) {
        size_t lacking = 0;
        ARRAY_FOR_EACH (thread, snapshot->threads)
            lacking += i < thread->variables.count && thread->variables.items[i].note &&
                       !strcmp(thread->variables.items[i].note, NOTE_NOT_RUNNING);
        if (lacking && lacking == snapshot->threads.count)
            return true;
    }
    return false;
}
