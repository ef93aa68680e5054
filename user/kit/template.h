/* A map's value as the hex words that bpftool takes, some of them filled in by the shell. */
#pragma once

#include "base/buffer.h"

/* A field whose value is that of a shell variable. */
struct template_field {
    size_t offset, size;
    const char *variable;
};

#define TEMPLATE_FIELD(type, field, name)                                                          \
    {                                                                                              \
        .offset = offsetof(type, field), .size = sizeof(((type *)0)->field), .variable = (name)    \
    }

/* Appends words, over several lines. Each of `fields` calls the script's `bytes`. */
void template_append(struct buffer *out, const void *value, size_t size,
                     const struct template_field *fields, size_t field_count);
/* Appends `text` as one word of the shell's. */
void template_append_quoted(struct buffer *out, const char *text);
