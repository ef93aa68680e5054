#include "kit/template.h"

#define BYTES_PER_LINE 24

static const struct template_field *field_at(const struct template_field *fields, size_t count,
                                             size_t offset)
{
    for (size_t i = 0; i < count; i++)
        if (fields[i].offset == offset)
            return &fields[i];
    return NULL;
}

void template_append(struct buffer *out, const void *value, size_t size,
                     const struct template_field *fields, size_t field_count)
{
    size_t room = 0;
    for (size_t offset = 0; offset < size;) {
        const struct template_field *field = field_at(fields, field_count, offset);
        if (field || !room) {
            buffer_append_text(out, " \\\n       ");
            room = BYTES_PER_LINE;
        }
        if (field) {
            buffer_printf(out, " \"$(bytes %zu \"$%s\")\"", field->size, field->variable);
            offset += field->size;
        } else {
            buffer_printf(out, " %02x", ((const unsigned char *)value)[offset++]);
            room--;
        }
    }
    buffer_append_text(out, "\n");
}

void template_append_quoted(struct buffer *out, const char *text)
{
    buffer_append_text(out, "'");
    for (; *text; text++) {
        if (*text == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, text, 1);
    }
    buffer_append_text(out, "'");
}
