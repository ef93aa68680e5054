#include "profile/profile.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/text.h"
#include "profile/intern.h"

struct profile {
    struct profile_info info;
    struct intern_table strings, functions, mappings, frames, stacks, label_sets, entries;
    int64_t total_ns;
    ARRAY(struct profile_label) sorted_labels; /* scratch */
};

#define TABLE_OF(type) intern_table_of_records(sizeof(type), sizeof(type))

struct profile *profile_new(enum profile_mode mode, int64_t period_ns)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    *profile = (struct profile){
        .info = {.mode = mode, .period_ns = MAX(period_ns, 1)},
        .strings = intern_table_of_blobs(),
        .functions = TABLE_OF(struct profile_function),
        .mappings = TABLE_OF(struct profile_mapping),
        .frames = TABLE_OF(struct profile_frame),
        .stacks = TABLE_OF(struct profile_stack),
        .label_sets = intern_table_of_blobs(),
        .entries = intern_table_of_records(sizeof(struct profile_entry),
                                           offsetof(struct profile_entry, ns)),
    };
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    intern_table_free(&profile->strings);
    intern_table_free(&profile->functions);
    intern_table_free(&profile->mappings);
    intern_table_free(&profile->frames);
    intern_table_free(&profile->stacks);
    intern_table_free(&profile->label_sets);
    intern_table_free(&profile->entries);
    ARRAY_FREE(profile->sorted_labels);
    free(profile);
}

const struct profile_info *profile_info(const struct profile *profile)
{
    return &profile->info;
}

struct profile_info *profile_edit_info(struct profile *profile)
{
    return &profile->info;
}

uint32_t profile_intern_bytes(struct profile *profile, const char *bytes, size_t size)
{
    if (text_is_clean(bytes, size))
        return intern_blob(&profile->strings, bytes, size);
    struct buffer clean = {0};
    text_append_clean(&clean, bytes, size);
    uint32_t id = intern_blob(&profile->strings, clean.data, clean.size);
    buffer_free(&clean);
    return id;
}

uint32_t profile_intern_text(struct profile *profile, const char *text)
{
    return text ? profile_intern_bytes(profile, text, strlen(text)) : 0;
}

uint32_t profile_intern_function(struct profile *profile, struct profile_function function)
{
    return intern_record(&profile->functions, &function);
}

uint32_t profile_intern_mapping(struct profile *profile, struct profile_mapping mapping)
{
    return intern_record(&profile->mappings, &mapping);
}

uint32_t profile_intern_frame(struct profile *profile, struct profile_frame frame)
{
    return intern_record(&profile->frames, &frame);
}

uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    return intern_record(&profile->stacks, &(struct profile_stack){caller, frame});
}

uint32_t profile_intern_named_frame(struct profile *profile, const char *name,
                                    enum function_kind kind)
{
    uint32_t function = profile_intern_function(
        profile,
        (struct profile_function){.name = profile_intern_text(profile, name), .kind = kind});
    return profile_intern_frame(profile, (struct profile_frame){.function = function});
}

static int compare_labels(const void *left, const void *right)
{
    const struct profile_label *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->value, b->value);
}

uint32_t profile_intern_labels(struct profile *profile, const struct profile_label *labels,
                               size_t count)
{
    ARRAY_RESERVE(profile->sorted_labels, count);
    struct profile_label *sorted = profile->sorted_labels.items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (labels[i].value)
            sorted[kept++] = labels[i];
    qsort(sorted, kept, sizeof(*sorted), compare_labels);
    return intern_blob(&profile->label_sets, sorted, kept * sizeof(*sorted));
}

void profile_add(struct profile *profile, uint32_t stack, uint32_t labels, int64_t ns)
{
    ns = MIN(ns, INT64_MAX - profile->total_ns);
    if (ns <= 0)
        return;
    uint32_t id = intern_record(&profile->entries, &(struct profile_entry){stack, labels});
    INTERNED(struct profile_entry, profile->entries, id)->ns += ns;
    profile->total_ns += ns;
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
    return INTERNED(struct blob, profile->strings, id)->bytes;
}

const struct profile_function *profile_function(const struct profile *profile, uint32_t id)
{
    return INTERNED(struct profile_function, profile->functions, id);
}

const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t id)
{
    return INTERNED(struct profile_mapping, profile->mappings, id);
}

const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return INTERNED(struct profile_frame, profile->frames, id);
}

const struct profile_stack *profile_stack(const struct profile *profile, uint32_t id)
{
    return INTERNED(struct profile_stack, profile->stacks, id);
}

const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
                                           size_t *count)
{
    const struct blob *set = INTERNED(struct blob, profile->label_sets, id);
    *count = set->size / sizeof(struct profile_label);
    return set->bytes;
}

const char *profile_label_value(const struct profile *profile, uint32_t labels, const char *key)
{
    size_t count;
    const struct profile_label *set = profile_labels(profile, labels, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(profile_string(profile, set[i].key), key))
            return profile_string(profile, set[i].value);
    return NULL;
}

const struct profile_entry *profile_entries(const struct profile *profile, size_t *count)
{
    /* The entry with no stack and no labels is in every table, but is seldom used. */
    const struct profile_entry *entries = profile->entries.records;
    size_t first = entries[0].ns ? 0 : 1;
    *count = profile->entries.count - first;
    return entries + first;
}

int64_t profile_total_ns(const struct profile *profile)
{
    return profile->total_ns;
}

int64_t profile_count(const struct profile *profile, int64_t ns)
{
    int64_t period = profile->info.period_ns;
    return ns / period + (ns % period >= period - ns % period);
}

int64_t profile_next_count(const struct profile *profile, int64_t *ns_so_far, int64_t ns)
{
    int64_t before = profile_count(profile, *ns_so_far);
    *ns_so_far += ns;
    return profile_count(profile, *ns_so_far) - before;
}

struct profile_sizes profile_sizes(const struct profile *profile)
{
    return (struct profile_sizes){
        .strings = profile->strings.count,
        .functions = profile->functions.count,
        .mappings = profile->mappings.count,
        .frames = profile->frames.count,
        .stacks = profile->stacks.count,
        .label_sets = profile->label_sets.count,
    };
}

size_t profile_bytes(const struct profile *profile)
{
    return profile->strings.bytes + profile->functions.bytes + profile->mappings.bytes +
           profile->frames.bytes + profile->stacks.bytes + profile->label_sets.bytes +
           profile->entries.bytes;
}

static const char *const mode_names[] = {
    [MODE_CPU] = "cpu", [MODE_WALL] = "wall", [MODE_OFFCPU] = "offcpu"};

const char *profile_mode_name(enum profile_mode mode)
{
    return mode_names[mode];
}

bool profile_mode_parse(const char *name, enum profile_mode *mode)
{
    for (size_t i = 0; i < COUNT_OF(mode_names); i++) {
        if (!strcmp(name, mode_names[i])) {
            *mode = i;
            return true;
        }
    }
    return false;
}
