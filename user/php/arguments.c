#include "php/arguments.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "proc/memory.h"

#define MAX_ATTRIBUTES 256
#define MAX_NAME_BYTES 256
#define EVERY_ARGUMENT UINT32_MAX

struct reader {
    pid_t pid;
    const struct php_layout *layout;
    bool failed;
};

static uint64_t read_field(struct reader *reader, uint64_t base, uint32_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset == ABSENT || proc_read_memory(reader->pid, base + offset, &value, size) < 0)
        reader->failed = true;
    return value;
}

/* Reads up to `limit` bytes and a NUL into `text`, and returns the string's whole length. */
static uint64_t read_string(struct reader *reader, uint64_t string, char *text, size_t limit)
{
    uint64_t length = read_field(reader, string, reader->layout->string_len, 8);
    size_t size = MIN(length, limit);
    if (proc_read_memory(reader->pid, string + reader->layout->string_val, text, size) < 0)
        reader->failed = true;
    text[reader->failed ? 0 : size] = '\0';
    return length;
}

/* A bit for each of the first arguments that #[SensitiveParameter] hides; all, if in doubt. */
static uint32_t sensitive_arguments(struct reader *reader, uint64_t func, uint32_t declared)
{
    const struct php_layout *layout = reader->layout;
    if (layout->build.version < 80000)
        return 0;
    uint64_t attributes = read_field(reader, func, layout->func_attributes, 8);
    if (!attributes)
        return reader->failed ? EVERY_ARGUMENT : 0;
    uint64_t items = read_field(reader, attributes, layout->array_data, 8);
    uint64_t count = read_field(reader, attributes, layout->array_used, 4);
    bool packed = read_field(reader, attributes, layout->array_flags, 4) & layout->array_packed;
    uint64_t stride = packed ? layout->array_packed_stride : layout->bucket_size;
    uint32_t hidden = 0;
    for (uint64_t i = 0; i < MIN(count, MAX_ATTRIBUTES) && !reader->failed; i++) {
        uint64_t attribute = read_field(reader, items + i * stride, layout->zval_value, 8);
        char name[MAX_NAME_BYTES + 1];
        read_string(reader, read_field(reader, attribute, layout->attribute_lcname, 8), name,
                    MAX_NAME_BYTES);
        uint32_t place = read_field(reader, attribute, layout->attribute_offset, 4); /* from 1 */
        /* With a namespace before it PHP ignores it, but its author meant it. */
        if (place && place <= MAX_ARGUMENTS && text_ends_with(name, "sensitiveparameter"))
            hidden |= (place > declared ? EVERY_ARGUMENT : 1U) << (place - 1); /* ...$rest */
    }
    return reader->failed || count > MAX_ATTRIBUTES ? EVERY_ARGUMENT : hidden;
}

static void append_string(struct reader *reader, uint64_t string, struct buffer *out)
{
    char text[MAX_ARGUMENT_BYTES + 1];
    uint64_t length = read_string(reader, string, text, MAX_ARGUMENT_BYTES);
    if (reader->failed)
        return;
    buffer_append_text(out, "\"");
    text_append_clean(out, text, MIN(length, MAX_ARGUMENT_BYTES));
    buffer_append_text(out, "\"");
    if (length > MAX_ARGUMENT_BYTES)
        buffer_printf(out, "... (%" PRIu64 " bytes)", length);
}

static void append_object(struct reader *reader, uint64_t object, struct buffer *out)
{
    uint64_t class = read_field(reader, object, reader->layout->object_class, 8);
    char name[MAX_NAME_BYTES + 1];
    read_string(reader, read_field(reader, class, reader->layout->class_name, 8), name,
                MAX_NAME_BYTES);
    buffer_append_text(out, "object(");
    text_append_clean(out, name, strlen(name));
    buffer_append_text(out, ")");
}

static void append_value(struct reader *reader, uint64_t zval, struct buffer *out)
{
    const struct php_layout *layout = reader->layout;
    if (read_field(reader, zval, layout->zval_type, 1) == layout->is_reference)
        zval = read_field(reader, zval, layout->zval_value, 8) + layout->reference_val;
    uint64_t type = read_field(reader, zval, layout->zval_type, 1);
    union {
        uint64_t address;
        int64_t integer;
        double real;
    } value = {.address = read_field(reader, zval, layout->zval_value, 8)};

    if (type == layout->is_null)
        buffer_append_text(out, "null");
    else if (type == layout->is_false || type == layout->is_true)
        buffer_append_text(out, type == layout->is_true ? "true" : "false");
    else if (type == layout->is_long)
        buffer_printf(out, "%" PRId64, value.integer);
    else if (type == layout->is_double)
        buffer_printf(out, "%.15g", value.real);
    else if (type == layout->is_string)
        append_string(reader, value.address, out);
    else if (type == layout->is_array)
        buffer_printf(out, "array(%" PRIu64 ")",
                      read_field(reader, value.address, layout->array_count, 4));
    else if (type == layout->is_object)
        append_object(reader, value.address, out);
    else if (type == layout->is_resource)
        buffer_printf(out, "resource(%" PRIu64 ")",
                      read_field(reader, value.address, layout->resource_handle, 4));
    else
        buffer_append_text(out, "[unset]");
}

void php_read_arguments(pid_t pid, const struct php_layout *layout, uint64_t frame,
                        argument_list *arguments)
{
    struct reader reader = {.pid = pid, .layout = layout};
    uint64_t func = read_field(&reader, frame, layout->frame_func, 8);
    uint32_t count = read_field(&reader, frame, layout->frame_num_args, 4);
    uint32_t declared = read_field(&reader, func, layout->func_num_args, 4);
    if (!read_field(&reader, func, layout->func_name, 8) || reader.failed)
        return;
    /* A PHP function's undeclared arguments lie past its variables. */
    uint64_t extra_slot = declared;
    if (read_field(&reader, func, layout->func_type, 1) != layout->type_internal)
        extra_slot = read_field(&reader, func, layout->func_last_var, 4) +
                     read_field(&reader, func, layout->func_temporaries, 4);
    uint32_t hidden = sensitive_arguments(&reader, func, declared);

    struct buffer text = {0};
    for (uint32_t i = 0; i < MIN(count, MAX_ARGUMENTS); i++) {
        uint64_t slot = layout->frame_first_slot + (i < declared ? i : extra_slot + i - declared);
        reader.failed = false;
        buffer_clear(&text);
        if (hidden & (1U << i))
            buffer_append_text(&text, "[sensitive]");
        else
            append_value(&reader, frame + slot * layout->zval_size, &text);
        ARRAY_PUSH(*arguments, xstrdup(reader.failed ? "[unreadable]" : buffer_text(&text)));
    }
    if (count > MAX_ARGUMENTS)
        ARRAY_PUSH(*arguments, xasprintf("[%u more]", count - MAX_ARGUMENTS));
    buffer_free(&text);
}
