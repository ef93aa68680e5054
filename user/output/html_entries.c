#include "output/html_entries.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "profile/slices.h"
#include "symbol/labels.h"

enum key {
    KEY_NODE,
    KEY_ENDPOINT,
    KEY_PACKAGE,
    KEY_SLICE,
    KEY_LINK,
    KEY_COUNT
};

enum amount {
    AMOUNT_TIME,
    AMOUNT_CALLS,
    AMOUNT_COUNT
};

struct cell {
    uint32_t keys[KEY_COUNT];
    int64_t amounts[AMOUNT_COUNT];
};

static bool shows_slices(const struct flame *flame)
{
    return !flame->profiles[SIDE_BEFORE] && flame->profiles[SIDE_AFTER]->info.slicing.count > 1;
}

static uint32_t intern_label(struct intern_table *names, const struct profile *profile,
                             uint32_t labels, const char *key)
{
    const char *value = symbol_label_value(profile->symbols, labels, key);
    return value ? intern_blob(names, value, strlen(value)) : 0;
}

static struct intern_table merge_entries(const struct flame *flame, enum call_side side,
                                         const uint32_t *positions, const struct entry_calls *calls,
                                         struct entry_labels *labels)
{
    const struct profile *profile = flame->profiles[side];
    struct intern_table cells =
        intern_table_of_records(sizeof(struct cell), KEY_COUNT * sizeof(uint32_t));
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    for (size_t i = 0; i < count; i++) {
        const struct profile_entry *entry = &entries[i];
        struct entry_calls its_calls = calls ? calls[i] : (struct entry_calls){0};
        if (!entry->value && !its_calls.count)
            continue;
        uint32_t keys[KEY_COUNT] = {
            [KEY_NODE] = positions[flame->entry_nodes[side][i]],
            [KEY_ENDPOINT] =
                intern_label(&labels->endpoints, profile, entry->labels, label_key(LABEL_ENDPOINT)),
            [KEY_PACKAGE] = intern_label(&labels->packages, profile, entry->labels, PACKAGE_KEY),
            [KEY_SLICE] = shows_slices(flame) ? slice_position(&profile->info.slicing, entry) : 0,
            [KEY_LINK] = its_calls.link,
        };
        uint32_t id = intern_record(&cells, keys);
        INTERNED(struct cell, cells, id)->amounts[AMOUNT_TIME] += entry->value;
        INTERNED(struct cell, cells, id)->amounts[AMOUNT_CALLS] += its_calls.count;
    }
    return cells;
}

/* Sampled times are multiples of the period, and far shorter as such. */
static int64_t common_unit(const struct intern_table *cells)
{
    int64_t unit = 0;
    for (uint32_t id = 1; id < cells->count && unit != 1; id++) {
        for (int64_t rest = INTERNED(struct cell, *cells, id)->amounts[AMOUNT_TIME]; rest;) {
            int64_t next = unit % rest;
            unit = rest;
            rest = next;
        }
    }
    return unit ?: 1;
}

/* The keys come first, and then the amounts. */
static int64_t value_in(const struct intern_table *cells, uint32_t id, size_t column)
{
    const struct cell *cell = INTERNED(struct cell, *cells, id);
    return column < KEY_COUNT ? cell->keys[column] : cell->amounts[column - KEY_COUNT];
}

static bool is_all_zeros(const struct intern_table *cells, size_t column)
{
    for (uint32_t id = 1; id < cells->count; id++)
        if (value_in(cells, id, column))
            return false;
    return true;
}

void html_write_entries(FILE *out, const struct flame *flame, enum call_side side,
                        const uint32_t *positions, const struct entry_calls *calls,
                        struct entry_labels *labels)
{
    static const char *const columns[KEY_COUNT + AMOUNT_COUNT] = {
        "nodes", "endpoints", "packages", "slices", "links", "times", "calls"};
    struct intern_table cells = merge_entries(flame, side, positions, calls, labels);
    int64_t unit = common_unit(&cells);
    fprintf(out, "{\"unit\":%" PRId64, unit);
    for (size_t column = 0; column < COUNT_OF(columns); column++) {
        if (column != KEY_NODE && is_all_zeros(&cells, column))
            continue;
        int64_t divisor = column == KEY_COUNT + AMOUNT_TIME ? unit : 1;
        fprintf(out, ",\n\"%s\":[", columns[column]);
        for (uint32_t id = 1; id < cells.count; id++)
            fprintf(out, id > 1 ? ",%" PRId64 : "%" PRId64, value_in(&cells, id, column) / divisor);
        fputc(']', out);
    }
    fputc('}', out);
    intern_table_free(&cells);
}

json_t *html_slices(const struct flame *flame)
{
    if (!shows_slices(flame))
        return NULL;
    const struct profile_info *info = &flame->profiles[SIDE_AFTER]->info;
    const struct slicing *slicing = &info->slicing;
    /* The run narrows the outer slices only if its ends lie in them: merged runs have gaps. */
    double width = (double)slicing->width_ns, whole = width * (double)slicing->count;
    int64_t first_ns = slice_start_epoch_ns(slicing, 0);
    double start = (double)(info->start_epoch_ns - first_ns);
    double end = start + (double)info->duration_ns;
    double lead = start > 0 && start < width ? start : 0;
    double length = (end > whole - width && end < whole ? end : whole) - lead;
    return json_pack("{sI sf sf sf sf}", "count", (json_int_t)slicing->count, "width", width,
                     "lead", lead, "length", length, "startMs",
                     ((double)first_ns + lead) / NS_PER_MS);
}
