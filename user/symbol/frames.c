#include "symbol/frames.h"

#include <string.h>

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
