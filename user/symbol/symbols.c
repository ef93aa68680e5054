#include "symbol/symbols.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/intern.h"
#include "base/text.h"

struct symbols {
    struct intern_table strings, functions, mappings, frames, stacks, label_sets;
    uint32_t generation;
    size_t references;
    ARRAY(struct symbol_label) sorted_labels; /* scratch */
};

#define TABLE_OF(type) intern_table_of_records(sizeof(type), sizeof(type))

struct symbols *symbols_new(void)
{
    static uint32_t generations;
    struct symbols *symbols = xcalloc(1, sizeof(*symbols));
    *symbols = (struct symbols){
        .strings = intern_table_of_blobs(),
        .functions = TABLE_OF(struct symbol_function),
        .mappings = TABLE_OF(struct symbol_mapping),
        .frames = TABLE_OF(struct symbol_frame),
        .stacks = TABLE_OF(struct symbol_stack),
        .label_sets = intern_table_of_blobs(),
        .generation = ++generations,
    };
    return symbols_retain(symbols);
}

struct symbols *symbols_retain(struct symbols *symbols)
{
    symbols->references++;
    return symbols;
}

void symbols_release(struct symbols *symbols)
{
    if (!symbols || --symbols->references)
        return;
    intern_table_free(&symbols->strings);
    intern_table_free(&symbols->functions);
    intern_table_free(&symbols->mappings);
    intern_table_free(&symbols->frames);
    intern_table_free(&symbols->stacks);
    intern_table_free(&symbols->label_sets);
    ARRAY_FREE(symbols->sorted_labels);
    free(symbols);
}

uint32_t symbols_generation(const struct symbols *symbols)
{
    return symbols->generation;
}

size_t symbols_bytes(const struct symbols *symbols)
{
    return symbols->strings.bytes + symbols->functions.bytes + symbols->mappings.bytes +
           symbols->frames.bytes + symbols->stacks.bytes + symbols->label_sets.bytes;
}

uint32_t symbol_intern_bytes(struct symbols *symbols, const char *bytes, size_t size)
{
    if (text_is_clean(bytes, size))
        return intern_blob(&symbols->strings, bytes, size);
    struct buffer clean = {0};
    text_append_clean(&clean, bytes, size);
    uint32_t id = intern_blob(&symbols->strings, clean.data, clean.size);
    buffer_free(&clean);
    return id;
}

uint32_t symbol_intern_text(struct symbols *symbols, const char *text)
{
    return text ? symbol_intern_bytes(symbols, text, strlen(text)) : 0;
}

uint32_t symbol_intern_function(struct symbols *symbols, struct symbol_function function)
{
    return intern_record(&symbols->functions, &function);
}

uint32_t symbol_intern_mapping(struct symbols *symbols, struct symbol_mapping mapping)
{
    return intern_record(&symbols->mappings, &mapping);
}

uint32_t symbol_intern_frame(struct symbols *symbols, struct symbol_frame frame)
{
    return intern_record(&symbols->frames, &frame);
}

uint32_t symbol_intern_stack(struct symbols *symbols, uint32_t caller, uint32_t frame)
{
    return intern_record(&symbols->stacks, &(struct symbol_stack){caller, frame});
}

uint32_t symbol_intern_named_frame(struct symbols *symbols, const char *name,
                                   enum function_kind kind)
{
    uint32_t function = symbol_intern_function(
        symbols, (struct symbol_function){.name = symbol_intern_text(symbols, name), .kind = kind});
    return symbol_intern_frame(symbols, (struct symbol_frame){.function = function});
}

static int compare_labels(const void *left, const void *right)
{
    const struct symbol_label *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->value, b->value);
}

uint32_t symbol_intern_labels(struct symbols *symbols, const struct symbol_label *labels,
                              size_t count)
{
    ARRAY_RESERVE(symbols->sorted_labels, count);
    struct symbol_label *sorted = symbols->sorted_labels.items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (labels[i].value)
            sorted[kept++] = labels[i];
    qsort(sorted, kept, sizeof(*sorted), compare_labels);
    return intern_blob(&symbols->label_sets, sorted, kept * sizeof(*sorted));
}

const char *symbol_string(const struct symbols *symbols, uint32_t id)
{
    return INTERNED(struct blob, symbols->strings, id)->bytes;
}

const struct symbol_function *symbol_function(const struct symbols *symbols, uint32_t id)
{
    return INTERNED(struct symbol_function, symbols->functions, id);
}

const struct symbol_mapping *symbol_mapping(const struct symbols *symbols, uint32_t id)
{
    return INTERNED(struct symbol_mapping, symbols->mappings, id);
}

const struct symbol_frame *symbol_frame(const struct symbols *symbols, uint32_t id)
{
    return INTERNED(struct symbol_frame, symbols->frames, id);
}

const struct symbol_stack *symbol_stack(const struct symbols *symbols, uint32_t id)
{
    return INTERNED(struct symbol_stack, symbols->stacks, id);
}

const struct symbol_label *symbol_labels(const struct symbols *symbols, uint32_t id, size_t *count)
{
    const struct blob *set = INTERNED(struct blob, symbols->label_sets, id);
    *count = set->size / sizeof(struct symbol_label);
    return set->bytes;
}

const char *symbol_label_value(const struct symbols *symbols, uint32_t labels, const char *key)
{
    size_t count;
    const struct symbol_label *set = symbol_labels(symbols, labels, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(symbol_string(symbols, set[i].key), key))
            return symbol_string(symbols, set[i].value);
    return NULL;
}

struct symbol_sizes symbol_sizes(const struct symbols *symbols)
{
    return (struct symbol_sizes){
        .strings = symbols->strings.count,
        .functions = symbols->functions.count,
        .mappings = symbols->mappings.count,
        .frames = symbols->frames.count,
        .stacks = symbols->stacks.count,
        .label_sets = symbols->label_sets.count,
    };
}
