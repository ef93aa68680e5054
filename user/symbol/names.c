#include "symbol/names.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/text.h"

/* Since the last retirement. Those before it are kept too, so names take twice as much. */
#define MAX_BYTES (3 << 20)

struct definition {
    UT_hash_handle hh;
    uint32_t id;
    uint16_t type, size;
    uint32_t function, generation; /* its id in the store that was last asked about */
    char data[];                   /* the text, or a function_record */
};

struct names {
    struct definition *current, *previous;
    size_t bytes;
    uint32_t retirements;
    struct buffer name;
};

struct names *names_new(void)
{
    return xcalloc(1, sizeof(struct names));
}

void names_free(struct names *names)
{
    if (!names)
        return;
    HASH_RELEASE_ALL(names->current, free);
    HASH_RELEASE_ALL(names->previous, free);
    buffer_free(&names->name);
    free(names);
}

static void add(struct names *names, enum record_type type, uint32_t id, const void *data,
                uint16_t size)
{
    struct definition *definition = xcalloc(1, sizeof(*definition) + size + 1);
    definition->id = id;
    definition->type = type;
    definition->size = size;
    memcpy(definition->data, data, size);
    HASH_ADD(hh, names->current, id, sizeof(id), definition);
    names->bytes += sizeof(*definition) + size;
}

void names_define(struct names *names, const void *record, size_t size)
{
    const struct string_record *string = record;
    const struct function_record *function = record;
    const size_t text_start = offsetof(struct string_record, text);
    if (size >= text_start && string->type == RECORD_STRING && size - text_start >= string->size)
        add(names, RECORD_STRING, string->id, string->text, string->size);
    else if (size >= sizeof(*function) && function->type == RECORD_FUNCTION)
        add(names, RECORD_FUNCTION, function->id, function, sizeof(*function));
}

bool names_are_many(const struct names *names)
{
    return names->bytes > MAX_BYTES;
}

void names_retire(struct names *names)
{
    HASH_RELEASE_ALL(names->previous, free);
    names->previous = names->current;
    names->current = NULL;
    names->bytes = 0;
    names->retirements++;
}

uint32_t names_retirements(const struct names *names)
{
    return names->retirements;
}

static struct definition *find(const struct names *names, enum record_type type, uint32_t id)
{
    struct definition *found;
    HASH_FIND(hh, names->current, &id, sizeof(id), found);
    if (!found)
        HASH_FIND(hh, names->previous, &id, sizeof(id), found);
    return found && found->type == type ? found : NULL;
}

const char *names_string(const struct names *names, uint32_t id, size_t *size)
{
    const struct definition *string = find(names, RECORD_STRING, id);
    if (string && size)
        *size = string->size;
    return string ? string->data : NULL;
}

/* "{closure}" or "App\{closure}", and from PHP 8.4 "{closure:/app/a.php:57}". */
static bool is_closure(const char *name)
{
    return text_starts_with(name, "{closure") || text_ends_with(name, "\\{closure}");
}

static bool append_string(struct names *names, uint32_t id)
{
    size_t size;
    const char *text = names_string(names, id, &size);
    if (!text)
        return false;
    buffer_append(&names->name, text, size);
    if (size == MAX_STRING)
        buffer_append_text(&names->name, "...");
    return true;
}

/*
 * An anonymous class's name goes on after a NUL, with a part that differs from run to run. That
 * tells it surely, where its flag may have been borrowed from another version's layout.
 */
static bool append_class(struct names *names, const struct function_record *function)
{
    size_t size;
    const char *class = names_string(names, function->class_name, &size);
    if (!class || strlen(class) == size)
        return append_string(names, function->class_name);
    buffer_printf(&names->name, "%s:", class);
    if (!function->class_file) {
        const char *place = class + strlen(class) + 1; /* from 7.4: "/app/a.php:51$0" */
        const char *end = strrchr(place, '$');
        buffer_append(&names->name, place, end ? (size_t)(end - place) : strlen(place));
        return true;
    }
    bool known = append_string(names, function->class_file);
    buffer_printf(&names->name, ":%u", function->class_line);
    return known;
}

static bool build_name(struct names *names, const struct function_record *function)
{
    buffer_clear(&names->name);
    if (!function->name)
        return append_string(names, function->file);
    const char *name = names_string(names, function->name, NULL);
    if (name && function->file && is_closure(name)) {
        buffer_append_text(&names->name, "{closure:");
        bool known = append_string(names, function->file);
        buffer_printf(&names->name, ":%u}", function->line);
        return known;
    }
    if (function->class_name) {
        if (!append_class(names, function))
            return false;
        buffer_append_text(&names->name, "::");
    }
    return append_string(names, function->name);
}

static uint32_t intern_function(struct names *names, struct symbols *symbols,
                                const struct function_record *function)
{
    if (!build_name(names, function))
        return 0;
    size_t file_size = 0;
    const char *file = names_string(names, function->file, &file_size);
    struct symbol_function interned = {
        .name = symbol_intern_bytes(symbols, buffer_text(&names->name), names->name.size),
        .file = file ? symbol_intern_bytes(symbols, file, file_size) : 0,
        .start_line = function->line,
        .kind = function->internal ? FUNCTION_INTERNAL : FUNCTION_PHP,
    };
    return symbol_intern_function(symbols, interned);
}

static struct function_record function_of(const struct definition *definition)
{
    struct function_record function;
    memcpy(&function, definition->data, sizeof(function));
    return function;
}

uint32_t names_function(struct names *names, struct symbols *symbols, uint32_t id)
{
    struct definition *definition = find(names, RECORD_FUNCTION, id);
    if (!definition)
        return 0;
    if (!definition->function || definition->generation != symbols_generation(symbols)) {
        struct function_record function = function_of(definition);
        definition->function = intern_function(names, symbols, &function);
        definition->generation = symbols_generation(symbols);
    }
    return definition->function;
}

const char *names_bare_function(const struct names *names, uint32_t id)
{
    const struct definition *definition = find(names, RECORD_FUNCTION, id);
    return definition ? names_string(names, function_of(definition).name, NULL) : NULL;
}

static const char *class_of(const struct names *names, uint32_t id)
{
    const struct definition *definition = find(names, RECORD_FUNCTION, id);
    return (definition ? names_string(names, function_of(definition).class_name, NULL) : NULL)
               ?: "";
}

bool names_function_is(const struct names *names, uint32_t id, const char *name)
{
    const char *bare = names_bare_function(names, id), *class = class_of(names, id);
    size_t size = strlen(class);
    if (size && (strncasecmp(name, class, size) != 0 || !text_starts_with(name + size, "::")))
        return false;
    return bare && !strcasecmp(name + (size ? size + 2 : 0), bare);
}

bool names_class_is(const struct names *names, uint32_t id, const char *name)
{
    return !strcasecmp(class_of(names, id), name);
}

bool names_is_destructor(const struct names *names, uint32_t id)
{
    const char *name = names_bare_function(names, id);
    return name && !strcasecmp(name, "__destruct");
}

uint32_t names_file_of_top_level(const struct names *names, uint32_t id)
{
    const struct definition *definition = find(names, RECORD_FUNCTION, id);
    return definition && !function_of(definition).name ? function_of(definition).file : ID_NONE;
}
