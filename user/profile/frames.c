#include "profile/frames.h"

void profile_stack_frames(const struct profile *profile, uint32_t stack, frame_list *frames)
{
    frames->count = 0;
    for (; stack; stack = profile_stack(profile, stack)->caller)
        ARRAY_PUSH(*frames, profile_stack(profile, stack)->frame);
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t frame = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = frame;
    }
}

const struct profile_function *profile_frame_function(const struct profile *profile, uint32_t frame)
{
    return profile_function(profile, profile_frame(profile, frame)->function);
}

bool profile_stack_waits(const struct profile *profile, uint32_t stack)
{
    uint32_t leaf = profile_stack(profile, stack)->frame;
    return profile_frame_function(profile, leaf)->kind == FUNCTION_WAIT;
}

void profile_append_frame_name(struct buffer *out, const struct profile *profile, uint32_t frame,
                               bool lines)
{
    const struct profile_function *function = profile_frame_function(profile, frame);
    buffer_append_text(out, function->name ? profile_string(profile, function->name)
                                           : UNKNOWN_FRAME_NAME);
    if (!lines || !function->file)
        return;
    buffer_printf(out, " (%s", profile_string(profile, function->file));
    uint32_t line = profile_frame(profile, frame)->line;
    if (line)
        buffer_printf(out, ":%u", line);
    buffer_append_text(out, ")");
}
