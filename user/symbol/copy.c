#include "symbol/copy.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/intern.h"

struct copied {
    uint32_t from, into; /* into is 0 until the copy is made */
};

struct symbol_copier {
    struct symbols *into;
    const struct symbols *from;
    /* Sparse, so that copying a little of a large store costs little. */
    struct intern_table frames, stacks, label_sets;
    ARRAY(uint32_t) pending_stacks;
    const char *(*rename)(void *context, const char *text);
    void *context;
};

static struct intern_table table_of_copies(void)
{
    return intern_table_of_records(sizeof(struct copied), offsetof(struct copied, into));
}

static uint32_t *copy_of(struct intern_table *table, uint32_t from)
{
    uint32_t id = intern_record(table, &from);
    return &INTERNED(struct copied, *table, id)->into;
}

struct symbol_copier *symbol_copier_new(struct symbols *into, const struct symbols *from)
{
    struct symbol_copier *copier = xcalloc(1, sizeof(*copier));
    copier->into = into;
    copier->from = from;
    copier->frames = table_of_copies();
    copier->stacks = table_of_copies();
    copier->label_sets = table_of_copies();
    return copier;
}

void symbol_copier_free(struct symbol_copier *copier)
{
    if (!copier)
        return;
    intern_table_free(&copier->frames);
    intern_table_free(&copier->stacks);
    intern_table_free(&copier->label_sets);
    ARRAY_FREE(copier->pending_stacks);
    free(copier);
}

void symbol_copier_rename(struct symbol_copier *copier,
                          const char *(*rename)(void *context, const char *text), void *context)
{
    copier->rename = rename;
    copier->context = context;
}

static uint32_t copy_string(struct symbol_copier *copier, uint32_t id)
{
    const char *text = symbol_string(copier->from, id);
    return symbol_intern_text(copier->into,
                              copier->rename && id ? copier->rename(copier->context, text) : text);
}

static uint32_t copy_function(struct symbol_copier *copier, uint32_t id)
{
    struct symbol_function function = *symbol_function(copier->from, id);
    function.name = copy_string(copier, function.name);
    function.file = copy_string(copier, function.file);
    return symbol_intern_function(copier->into, function);
}

static uint32_t copy_mapping(struct symbol_copier *copier, uint32_t id)
{
    struct symbol_mapping mapping = *symbol_mapping(copier->from, id);
    mapping.file = copy_string(copier, mapping.file);
    mapping.build_id = copy_string(copier, mapping.build_id);
    return symbol_intern_mapping(copier->into, mapping);
}

static uint32_t copy_frame(struct symbol_copier *copier, uint32_t frame)
{
    uint32_t *id = copy_of(&copier->frames, frame);
    if (!*id) {
        struct symbol_frame copy = *symbol_frame(copier->from, frame);
        copy.function = copy_function(copier, copy.function);
        copy.mapping = copy_mapping(copier, copy.mapping);
        *id = symbol_intern_frame(copier->into, copy);
    }
    return *id;
}

uint32_t symbol_copy_stack(struct symbol_copier *copier, uint32_t stack)
{
    if (copier->into == copier->from)
        return stack;
    uint32_t copy = 0;
    for (; stack; stack = symbol_stack(copier->from, stack)->caller) {
        copy = *copy_of(&copier->stacks, stack);
        if (copy)
            break;
        ARRAY_PUSH(copier->pending_stacks, stack);
    }
    while (copier->pending_stacks.count) {
        stack = copier->pending_stacks.items[--copier->pending_stacks.count];
        uint32_t frame = copy_frame(copier, symbol_stack(copier->from, stack)->frame);
        copy = symbol_intern_stack(copier->into, copy, frame);
        *copy_of(&copier->stacks, stack) = copy;
    }
    return copy;
}

uint32_t symbol_copy_labels(struct symbol_copier *copier, uint32_t labels)
{
    if (copier->into == copier->from || !labels)
        return labels;
    uint32_t *id = copy_of(&copier->label_sets, labels);
    if (*id)
        return *id;
    size_t count;
    const struct symbol_label *set = symbol_labels(copier->from, labels, &count);
    struct symbol_label *copy = xcalloc(count, sizeof(*copy));
    for (size_t i = 0; i < count; i++) {
        copy[i].key = copy_string(copier, set[i].key);
        copy[i].value = copy_string(copier, set[i].value);
    }
    *id = symbol_intern_labels(copier->into, copy, count);
    free(copy);
    return *id;
}
