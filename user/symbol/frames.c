#include "symbol/frames.h"

#include <string.h>

#define MAX_RECURSION_PERIOD 32
#define LEAST_REPEATS 3

const struct symbol_function *symbol_frame_function(const struct symbols *symbols, uint32_t frame)
{
    return symbol_function(symbols, symbol_frame(symbols, frame)->function);
}

const char *wait_frame_name(enum thread_state state)
{
    static const char *const names[THREAD_STATES] = {
        [THREAD_RUNNABLE] = "[waiting for cpu]", [THREAD_BLOCKED] = "[waiting]"};
    return names[state];
}

uint32_t symbol_intern_wait_frame(struct symbols *symbols, enum thread_state state)
{
    const char *name = wait_frame_name(state);
    return name ? symbol_intern_named_frame(symbols, name, FUNCTION_WAIT) : 0;
}

enum thread_state wait_frame_state(const char *name)
{
    enum thread_state state = THREAD_BLOCKED;
    while (state != THREAD_RUNNING && strcmp(name, wait_frame_name(state)) != 0)
        state--;
    return state;
}

static bool ends_in_marker(const struct symbols *symbols, uint32_t stack, const char *start)
{
    const struct symbol_stack *leaf = symbol_stack(symbols, stack);
    const struct symbol_function *function = symbol_frame_function(symbols, leaf->frame);
    return leaf->caller && function->kind == FUNCTION_MARKER &&
           !strncmp(symbol_string(symbols, function->name), start, strlen(start));
}

uint32_t symbol_stack_less_jit(const struct symbols *symbols, uint32_t stack)
{
    if (ends_in_marker(symbols, stack, JIT_FRAME_NAME))
        stack = symbol_stack(symbols, stack)->caller;
    if (ends_in_marker(symbols, stack, TRACE_START_FRAME_NAME) ||
        ends_in_marker(symbols, stack, SIDE_TRACE_FRAME_START))
        stack = symbol_stack(symbols, stack)->caller;
    return stack;
}

void symbol_stack_frames(const struct symbols *symbols, uint32_t stack, frame_list *frames)
{
    frames->count = 0;
    for (; stack; stack = symbol_stack(symbols, stack)->caller)
        ARRAY_PUSH(*frames, symbol_stack(symbols, stack)->frame);
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t frame = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = frame;
    }
}

void symbol_append_frame_name(struct buffer *out, const struct symbols *symbols, uint32_t frame,
                              bool lines)
{
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    buffer_append_text(out, function->name ? symbol_string(symbols, function->name)
                                           : UNKNOWN_FRAME_NAME);
    if (!lines || !function->file)
        return;
    buffer_printf(out, " (%s", symbol_string(symbols, function->file));
    uint32_t line = symbol_frame(symbols, frame)->line;
    if (line)
        buffer_printf(out, ":%u", line);
    buffer_append_text(out, ")");
}

/* How often the last `period` of `count` frames come again just before themselves. */
static size_t count_repeats(const uint32_t *frames, size_t count, size_t period)
{
    size_t same = 0;
    while (same + period < count && frames[count - 1 - same] == frames[count - 1 - same - period])
        same++;
    return same / period;
}

void symbol_append_stack(struct buffer *out, const struct symbols *symbols, uint32_t stack,
                         const char *indent)
{
    frame_list frames = {0};
    symbol_stack_frames(symbols, stack, &frames);
    while (frames.count) {
        size_t period = 1, repeats = 0;
        while (period <= MAX_RECURSION_PERIOD &&
               (repeats = count_repeats(frames.items, frames.count, period)) < LEAST_REPEATS)
            period++;
        bool recurs = repeats >= LEAST_REPEATS;
        for (size_t i = 0; i < (recurs ? period : 1); i++) {
            buffer_append_text(out, indent);
            symbol_append_frame_name(out, symbols, frames.items[--frames.count], true);
            buffer_append_text(out, "\n");
        }
        if (recurs && period == 1)
            buffer_printf(out, "%s[that frame %zu more times]\n", indent, repeats);
        else if (recurs)
            buffer_printf(out, "%s[those %zu frames %zu more times]\n", indent, period, repeats);
        frames.count -= recurs ? period * repeats : 0;
    }
    ARRAY_FREE(frames);
}
