#include "profile/copy.h"

#include "base/alloc.h"
#include "base/array.h"
#include "profile/intern.h"

struct copied {
    uint32_t from, into; /* into is 0 until the copy is made */
};

struct profile_copier {
    struct profile *into;
    const struct profile *from;
    /* Sparse, so that copying a little of a large profile costs little. */
    struct intern_table frames, stacks, label_sets;
    ARRAY(uint32_t) pending_stacks;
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

struct profile_copier *profile_copier_new(struct profile *into, const struct profile *from)
{
    struct profile_copier *copier = xcalloc(1, sizeof(*copier));
    *copier = (struct profile_copier){into, from, table_of_copies(), table_of_copies(),
                                      table_of_copies()};
    return copier;
}

void profile_copier_free(struct profile_copier *copier)
{
    if (!copier)
        return;
    intern_table_free(&copier->frames);
    intern_table_free(&copier->stacks);
    intern_table_free(&copier->label_sets);
    ARRAY_FREE(copier->pending_stacks);
    free(copier);
}

static uint32_t copy_string(struct profile_copier *copier, uint32_t id)
{
    return profile_intern_text(copier->into, profile_string(copier->from, id));
}

static uint32_t copy_function(struct profile_copier *copier, uint32_t id)
{
    struct profile_function function = *profile_function(copier->from, id);
    function.name = copy_string(copier, function.name);
    function.file = copy_string(copier, function.file);
    return profile_intern_function(copier->into, function);
}

static uint32_t copy_mapping(struct profile_copier *copier, uint32_t id)
{
    struct profile_mapping mapping = *profile_mapping(copier->from, id);
    mapping.file = copy_string(copier, mapping.file);
    mapping.build_id = copy_string(copier, mapping.build_id);
    return profile_intern_mapping(copier->into, mapping);
}

uint32_t profile_copy_frame(struct profile_copier *copier, uint32_t frame)
{
    uint32_t *id = copy_of(&copier->frames, frame);
    if (!*id) {
        struct profile_frame copy = *profile_frame(copier->from, frame);
        copy.function = copy_function(copier, copy.function);
        copy.mapping = copy_mapping(copier, copy.mapping);
        *id = profile_intern_frame(copier->into, copy);
    }
    return *id;
}

uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t stack)
{
    uint32_t copy = 0;
    for (; stack; stack = profile_stack(copier->from, stack)->caller) {
        copy = *copy_of(&copier->stacks, stack);
        if (copy)
            break;
        ARRAY_PUSH(copier->pending_stacks, stack);
    }
    while (copier->pending_stacks.count) {
        stack = copier->pending_stacks.items[--copier->pending_stacks.count];
        uint32_t frame = profile_copy_frame(copier, profile_stack(copier->from, stack)->frame);
        copy = profile_intern_stack(copier->into, copy, frame);
        *copy_of(&copier->stacks, stack) = copy;
    }
    return copy;
}

uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t labels)
{
    uint32_t *id = copy_of(&copier->label_sets, labels);
    if (*id || !labels)
        return *id;
    size_t count;
    const struct profile_label *set = profile_labels(copier->from, labels, &count);
    struct profile_label *copy = xcalloc(count, sizeof(*copy));
    for (size_t i = 0; i < count; i++) {
        copy[i].key = copy_string(copier, set[i].key);
        copy[i].value = copy_string(copier, set[i].value);
    }
    *id = profile_intern_labels(copier->into, copy, count);
    free(copy);
    return *id;
}

void profile_merge(struct profile *into, const struct profile *from,
                   const struct profile_filter *filter)
{
    struct profile_copier *copier = profile_copier_new(into, from);
    size_t count;
    const struct profile_entry *entries = profile_entries(from, &count);
    for (const struct profile_entry *entry = entries; entry < entries + count; entry++) {
        if (!profile_filter_keeps(filter, from, entry))
            continue;
        uint32_t stack = profile_copy_stack(copier, entry->stack);
        profile_add(into, stack, profile_copy_labels(copier, entry->labels), entry->ns);
    }
    profile_copier_free(copier);
}

struct profile *profile_new_like(const struct profile *from)
{
    struct profile_info info = *profile_info(from);
    struct profile *profile = profile_new(info.mode, info.period_ns);
    info.title = profile_intern_text(profile, profile_string(from, info.title));
    *profile_edit_info(profile) = info;
    return profile;
}
