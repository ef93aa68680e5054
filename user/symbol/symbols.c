#include "symbol/symbols.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/intern.h"
#include "base/text.h"

struct share {
    uint64_t lineage;
    size_t bytes;
};

struct symbols {
    struct intern_table strings, functions, mappings, frames, stacks, label_sets;
    struct intern_table shares;
    size_t limit, charged, bytes_before_sample;
    bool is_closed, has_refused;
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
        .stacks =
            intern_table_of_children(sizeof(struct symbol_stack), sizeof(struct symbol_stack)),
        .label_sets = intern_table_of_blobs(),
        .shares = intern_table_of_records(sizeof(struct share), sizeof(uint64_t)),
        .limit = SIZE_MAX,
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
    intern_table_free(&symbols->shares);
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
           symbols->frames.bytes + symbols->stacks.bytes + symbols->label_sets.bytes +
           symbols->shares.bytes + symbols->charged;
}

void symbols_set_limit(struct symbols *symbols, size_t bytes)
{
    symbols->limit = bytes;
}

bool symbols_has_room(const struct symbols *symbols, uint64_t lineage)
{
    size_t used = symbols_bytes(symbols);
    if (used < symbols->limit / 2)
        return true;
    uint32_t share = intern_find(&symbols->shares, &lineage, sizeof(lineage));
    return used + INTERNED(struct share, symbols->shares, share)->bytes < symbols->limit;
}

static void add_to_share(struct symbols *symbols, uint64_t lineage, size_t bytes)
{
    uint32_t share = bytes ? intern_record(&symbols->shares, &lineage) : 0;
    INTERNED(struct share, symbols->shares, share)->bytes += bytes;
}

void symbols_charge(struct symbols *symbols, uint64_t lineage, size_t bytes)
{
    symbols->charged += bytes;
    add_to_share(symbols, lineage, bytes);
}

void symbols_begin_sample(struct symbols *symbols, uint64_t lineage)
{
    symbols->is_closed = !symbols_has_room(symbols, lineage);
    symbols->bytes_before_sample = symbols_bytes(symbols);
}

bool symbols_end_sample(struct symbols *symbols, uint64_t lineage)
{
    bool is_whole = !symbols->has_refused;
    symbols->is_closed = symbols->has_refused = false;
    add_to_share(symbols, lineage, symbols_bytes(symbols) - symbols->bytes_before_sample);
    return is_whole;
}

static uint32_t intern(struct symbols *symbols, struct intern_table *table, const void *key,
                       size_t size)
{
    if (!symbols->is_closed || !size)
        return intern_blob(table, key, size);
    uint32_t id = symbols->has_refused ? 0 : intern_find(table, key, size);
    symbols->has_refused = !id;
    return id;
}

uint32_t symbol_intern_bytes(struct symbols *symbols, const char *bytes, size_t size)
{
    if (text_is_clean(bytes, size))
        return intern(symbols, &symbols->strings, bytes, size);
    struct buffer clean = {0};
    text_append_clean(&clean, bytes, size);
    uint32_t id = intern(symbols, &symbols->strings, clean.data, clean.size);
    buffer_free(&clean);
    return id;
}

uint32_t symbol_intern_text(struct symbols *symbols, const char *text)
{
    return text ? symbol_intern_bytes(symbols, text, strlen(text)) : 0;
}

uint32_t symbol_intern_function(struct symbols *symbols, struct symbol_function function)
{
    return intern(symbols, &symbols->functions, &function, sizeof(function));
}

uint32_t symbol_intern_mapping(struct symbols *symbols, struct symbol_mapping mapping)
{
    return intern(symbols, &symbols->mappings, &mapping, sizeof(mapping));
}

uint32_t symbol_intern_frame(struct symbols *symbols, struct symbol_frame frame)
{
    return intern(symbols, &symbols->frames, &frame, sizeof(frame));
}

uint32_t symbol_intern_stack(struct symbols *symbols, uint32_t caller, uint32_t frame)
{
    struct symbol_stack stack = {.caller = caller, .frame = frame};
    return intern(symbols, &symbols->stacks, &stack, sizeof(stack));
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
    return intern(symbols, &symbols->label_sets, sorted, kept * sizeof(*sorted));
}

uint32_t symbol_add_label(struct symbols *symbols, uint32_t labels, const char *key,
                          const char *value)
{
    size_t count;
    const struct symbol_label *set = symbol_labels(symbols, labels, &count);
    ARRAY_RESERVE(symbols->sorted_labels, count + 1);
    struct symbol_label *more = memcpy(symbols->sorted_labels.items, set, count * sizeof(*set));
    more[count].key = symbol_intern_text(symbols, key);
    more[count].value = symbol_intern_text(symbols, value);
    return symbol_intern_labels(symbols, more, count + 1);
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
