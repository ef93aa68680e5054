#include "symbol/frames.h"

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

const struct symbol_function *symbol_frame_function(const struct symbols *symbols, uint32_t frame)
{
    return symbol_function(symbols, symbol_frame(symbols, frame)->function);
}

bool symbol_stack_waits(const struct symbols *symbols, uint32_t stack)
{
    uint32_t leaf = symbol_stack(symbols, stack)->frame;
    return symbol_frame_function(symbols, leaf)->kind == FUNCTION_WAIT;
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
