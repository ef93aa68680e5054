#include "input/same_code.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/release_roots.h"
#include "symbol/copy.h"

#define CLOSURE "{closure:"
#define ANONYMOUS "@anonymous"

struct uniting {
    struct intern_table paths[2]; /* of the earlier profile and the later */
    struct intern_table vague_names;
    struct release_roots *roots;
    struct buffer path, text;
};

/* The path in "/a.php", "{closure:/a.php:3}", "class@anonymous:/a.php:3::f", "/a.php(3)...". */
static const char *find_path(const char *text, size_t *size)
{
    const char *start = strchr(text, '/');
    if (!start || (start > text && start[-1] != ':'))
        return NULL;
    const char *end = start;
    while (*end && !(strchr(":(", *end) && isdigit((unsigned char)end[1])) && strcmp(end, "}") != 0)
        end++;
    *size = end - start;
    return start;
}

/* Takes a closure's line or an anonymous class's place out. True if the name had neither. */
static bool make_vague(struct buffer *name)
{
    char *text = name->data, *class = strstr(text, ANONYMOUS), *from, *to;
    if (text_starts_with(text, CLOSURE) && text_ends_with(text, "}")) {
        from = strrchr(text, ':');
        to = text + name->size - 1;
        if (from + 1 + strspn(from + 1, "0123456789") != to)
            return true;
    } else if (class && strstr(class, "::")) {
        from = class + strlen(ANONYMOUS);
        to = strrchr(from, ':') - 1;
    } else {
        return false;
    }
    if (to > from) {
        memmove(from, to, strlen(to) + 1);
        name->size = strlen(text);
    }
    return from == to;
}

static const char *with_new_path(struct uniting *uniting, const char *text)
{
    size_t size;
    const char *start = find_path(text, &size), *path = NULL;
    if (start) {
        buffer_clear(&uniting->path);
        buffer_append(&uniting->path, start, size);
        path = release_roots_path(uniting->roots, uniting->path.data);
    }
    buffer_clear(&uniting->text);
    if (path)
        buffer_printf(&uniting->text, "%.*s%s%s", (int)(start - text), text, path, start + size);
    else
        buffer_append_text(&uniting->text, text);
    return uniting->text.data;
}

static const char *rename_text(void *context, const char *text)
{
    struct uniting *uniting = context;
    with_new_path(uniting, text);
    make_vague(&uniting->text);
    if (intern_find(&uniting->vague_names, uniting->text.data, uniting->text.size))
        return uniting->text.data;
    return with_new_path(uniting, text);
}

static void collect_paths(struct intern_table *paths, const struct symbols *symbols)
{
    for (uint32_t id = 1; id < symbol_sizes(symbols).functions; id++) {
        const struct symbol_function *function = symbol_function(symbols, id);
        size_t size;
        const char *path =
            find_path(symbol_string(symbols, function->file ?: function->name), &size);
        if (path && function->kind == FUNCTION_PHP)
            intern_blob(paths, path, size);
    }
}

static void collect_vague_names(struct uniting *uniting, const struct symbols *symbols)
{
    for (uint32_t id = 1; id < symbol_sizes(symbols).functions; id++) {
        with_new_path(uniting, symbol_string(symbols, symbol_function(symbols, id)->name));
        if (make_vague(&uniting->text))
            intern_blob(&uniting->vague_names, uniting->text.data, uniting->text.size);
    }
}

static void rename_all(struct uniting *uniting, struct profile **profile)
{
    struct profile *old = *profile, *renamed = *profile = profile_new(MODE_CPU, 1);
    renamed->info = old->info;
    renamed->info.title =
        symbol_intern_text(renamed->symbols, symbol_string(old->symbols, old->info.title));
    struct symbol_copier *copier = symbol_copier_new(renamed->symbols, old->symbols);
    symbol_copier_rename(copier, rename_text, uniting);
    PROFILE_FOR_EACH (entry, old) {
        struct profile_entry copy = *entry;
        copy.stack = symbol_copy_stack(copier, entry->stack);
        copy.labels = symbol_copy_labels(copier, entry->labels);
        profile_add(renamed, copy);
    }
    PROFILE_FOR_EACH_REQUEST_COUNT (each, old)
        profile_add_requests(renamed, symbol_copy_labels(copier, each->labels), each->count);
    conditions_add_all(&renamed->conditions, &old->conditions);
    symbol_copier_free(copier);
    profile_free(old);
}

void same_code_unite(struct profile **earlier, struct profile **later, const root_list *roots)
{
    struct profile **sides[] = {earlier, later};
    struct uniting uniting = {.paths = {intern_table_of_blobs(), intern_table_of_blobs()},
                              .vague_names = intern_table_of_blobs()};
    for (size_t side = !earlier; side < COUNT_OF(sides); side++)
        collect_paths(&uniting.paths[side], (*sides[side])->symbols);
    uniting.roots =
        release_roots_new(&uniting.paths[0], &uniting.paths[1], roots->items, roots->count);
    for (size_t side = !earlier; side < COUNT_OF(sides); side++)
        collect_vague_names(&uniting, (*sides[side])->symbols);
    if (release_roots_join_any(uniting.roots) || uniting.vague_names.count > 1)
        for (size_t side = !earlier; side < COUNT_OF(sides); side++)
            rename_all(&uniting, sides[side]);
    release_roots_free(uniting.roots);
    intern_table_free(&uniting.paths[0]);
    intern_table_free(&uniting.paths[1]);
    intern_table_free(&uniting.vague_names);
    buffer_free(&uniting.path);
    buffer_free(&uniting.text);
}
