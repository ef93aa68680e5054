/* The names of variables, classes and functions. No other string of a heap is ever read. */
#include "heap/reader.h"

#include <ctype.h>

#include "symbol/frames.h"

#define MAX_NAME 512
#define MAX_TOUCHED_FRAMES 1024
#define MAX_STORE_BYTES (64 << 20)

bool is_from_code(struct reader *reader, uint64_t string)
{
    return u32_at(reader, string + reader->layout->string_type_info) &
           reader->layout->string_interned;
}

/* Returns whether it went on after a NUL. */
static bool append_up_to_nul(struct reader *reader, uint64_t string, bool is_file)
{
    const struct php_layout *layout = reader->layout;
    char text[MAX_NAME];
    if (type_at(reader, string) != layout->is_string)
        return false;
    /* In a torn copy a value may lie where a name was. PHP 8 does not intern the names of files. */
    if (reader->copy->is_torn && !is_file && !is_from_code(reader, string))
        return false;
    size_t size = MIN(word_at(reader, string + layout->string_len), sizeof(text));
    heap_read(reader->copy, string + layout->string_val, text, size);
    reader->steps_left -= (int64_t)size / 8;
    buffer_append(&reader->text, text, strnlen(text, size));
    return strnlen(text, size) < size;
}

void append_string(struct reader *reader, uint64_t string)
{
    append_up_to_nul(reader, string, false);
}

static void append_place(struct reader *reader, uint64_t file_field, uint64_t line_field)
{
    append_up_to_nul(reader, word_at(reader, file_field), true);
    buffer_printf(&reader->text, ":%u", u32_at(reader, line_field));
}

void append_class(struct reader *reader, uint64_t class)
{
    const struct php_layout *layout = reader->layout;
    if (append_up_to_nul(reader, word_at(reader, class + layout->class_name), false)) {
        buffer_append_text(&reader->text, ":"); /* it is anonymous */
        append_place(reader, class + layout->class_filename, class + layout->class_line_start);
    }
}

uint32_t name_from_text(struct reader *reader)
{
    const char *text = buffer_text(&reader->text);
    uint32_t name = reader->names.unknown;
    if (symbols_bytes(reader->symbols) > MAX_STORE_BYTES)
        name = reader->names.other;
    else if (*text)
        name = symbol_intern_named_frame(reader->symbols, text, FUNCTION_PHP);
    buffer_clear(&reader->text);
    return name;
}

static bool is_identifier(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (!isalnum(*at) && *at != '_' && *at < 0x80)
            return false;
    return !isdigit((unsigned char)*text);
}

uint32_t name_of_string(struct reader *reader, const char *prefix, uint64_t string)
{
    buffer_append_text(&reader->text, prefix);
    append_string(reader, string);
    const char *name = buffer_text(&reader->text) + strlen(prefix);
    if (!*name || (*prefix == '$' && !is_identifier(name)))
        buffer_clear(&reader->text);
    return name_from_text(reader);
}

uint32_t name_of_function(struct reader *reader, uint64_t function)
{
    const struct php_layout *layout = reader->layout;
    uint64_t name = word_at(reader, function + layout->func_name);
    uint64_t class = word_at(reader, function + layout->func_scope);
    bool is_user = byte_at(reader, function + layout->func_type) != layout->type_internal;
    if (!name) {
        if (is_user)
            append_up_to_nul(reader, word_at(reader, function + layout->func_filename),
                             byte_at(reader, function + layout->func_type) == layout->type_user &&
                                 !class);
        return name_from_text(reader);
    }
    append_string(reader, name);
    bool is_closure = is_user && strstr(buffer_text(&reader->text), "{closure");
    buffer_clear(&reader->text);
    if (is_closure) {
        buffer_append_text(&reader->text, "{closure:");
        append_place(reader, function + layout->func_filename, function + layout->func_line_start);
        buffer_append_text(&reader->text, "}");
        return name_from_text(reader);
    }
    if (class) {
        append_class(reader, class);
        buffer_append_text(&reader->text, "::");
    }
    append_string(reader, name);
    return name_from_text(reader);
}

void names_prepare(struct reader *reader)
{
#define MARKER(text) symbol_intern_named_frame(reader->symbols, text, FUNCTION_MARKER)
    reader->names = (struct heap_names){
        .elements = MARKER("[elements]"),
        .keys = MARKER("[keys]"),
        .properties = MARKER("[properties]"),
        .temporaries = MARKER("[temporaries]"),
        .arguments = MARKER("[arguments]"),
        .closure = MARKER("[closure]"),
        .this = symbol_intern_named_frame(reader->symbols, "$this", FUNCTION_PHP),
        .internal = MARKER("[internal]"),
        .unknown = MARKER(UNKNOWN_FRAME_NAME),
        .code = MARKER("[code]"),
        .shared = MARKER("[shared]"),
        .deeper = MARKER("[deeper]"),
        .other = MARKER("[other]"),
    };
}

static void touch_string(struct reader *reader, uint64_t field)
{
    heap_touch(reader->copy, word_at(reader, field), MAX_NAME);
}

static void touch_keys(struct reader *reader, uint64_t address, uint64_t size_pointed_to)
{
    struct table table = table_at(reader, address);
    FOR_EACH_ENTRY (entry, reader, table) {
        touch_string(reader, entry + reader->layout->bucket_key);
        if (size_pointed_to)
            heap_touch(reader->copy, entry_pointer(reader, entry), size_pointed_to);
    }
}

void names_touch(struct reader *reader)
{
    const struct php_layout *layout = reader->layout;
    uint64_t executor = reader->copy->place.executor;
    touch_keys(reader, executor + layout->eg_symbol_table, 0);
    for (uint64_t frame = word_at(reader, executor + layout->eg_current_execute_data), i = 0;
         frame && i < MAX_TOUCHED_FRAMES;
         frame = word_at(reader, frame + layout->frame_prev), i++) {
        uint64_t function = word_at(reader, frame + layout->frame_func);
        touch_string(reader, function + layout->func_name);
        if (byte_at(reader, function + layout->func_type) == layout->type_internal)
            continue;
        touch_string(reader, function + layout->func_filename);
        heap_touch(reader->copy, word_at(reader, frame + layout->frame_opline), layout->op_size);
        heap_touch(reader->copy, word_at(reader, function + layout->func_live_ranges), MAX_NAME);
        uint64_t names = word_at(reader, function + layout->func_vars);
        for (uint64_t n = u32_at(reader, function + layout->func_last_var); n && may_step(reader);)
            touch_string(reader, names + 8 * --n);
    }
    struct table classes = table_at(reader, word_at(reader, executor + layout->eg_class_table));
    FOR_EACH_ENTRY (entry, reader, classes) {
        uint64_t class = entry_pointer(reader, entry);
        touch_string(reader, class + layout->class_name);
        touch_keys(reader, class + layout->class_properties_info, layout->property_class + 8);
    }
}
