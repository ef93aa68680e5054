#include "analysis/ranking.h"

#include <string.h>

#include "analysis/comparison.h"
#include "analysis/packages.h"
#include "base/alloc.h"
#include "symbol/frames.h"

/* The entries whose labels are the same, as far as some keys go. */
struct share {
    uint32_t id, labels;
    int64_t total_ns;
};

struct split {
    uint32_t *of_labels; /* a share's id, from 1; 0 if no entry or request has the set */
    ARRAY(struct share) shares;
};

struct builder {
    const struct profile *profile;
    struct ranking *ranking;
    struct split parts, values; /* the second is that of a label's rows */
    struct time_groups groups;  /* of files or packages */
    struct packages packages;
    uint32_t part; /* the id of the one being filled */
};

static struct share *share_of(struct split *split, struct intern_table *seen,
                              const struct symbols *symbols, uint32_t labels,
                              const char *const *keys, size_t count)
{
    uint32_t *id = &split->of_labels[labels];
    if (!*id) {
        /* Interned: equal texts are one pointer. One more, as an empty blob has no id. */
        const char **values = xcalloc(count + 1, sizeof(*values));
        for (size_t i = 0; i < count; i++)
            values[i] = symbol_label_value(symbols, labels, keys[i]);
        *id = intern_blob(seen, values, (count + 1) * sizeof(*values));
        free(values);
    }
    if (*id > split->shares.count)
        ARRAY_PUSH(split->shares, (struct share){.id = *id, .labels = labels});
    return &split->shares.items[*id - 1];
}

static struct split split_by(const struct profile *profile, const char *const *keys, size_t count)
{
    const struct symbols *symbols = profile->symbols;
    struct split split = {.of_labels = xcalloc(symbol_sizes(symbols).label_sets, sizeof(uint32_t))};
    struct intern_table seen = intern_table_of_blobs();
    PROFILE_FOR_EACH (entry, profile)
        share_of(&split, &seen, symbols, entry->labels, keys, count)->total_ns += entry->value;
    PROFILE_FOR_EACH_REQUEST_COUNT (each, profile)
        share_of(&split, &seen, symbols, each->labels, keys, count);
    intern_table_free(&seen);
    return split;
}

static void split_free(struct split *split)
{
    free(split->of_labels);
    ARRAY_FREE(split->shares);
}

static bool is_by_package(const struct ranking_query *query)
{
    for (size_t i = 0; i < query->by_count; i++)
        if (!strcmp(query->by[i], PACKAGE_KEY))
            return true;
    return false;
}

/* Whether each count of requests falls in one part. A request spans packages. */
static bool counts_parts(const struct builder *builder)
{
    const struct ranking_query *query = &builder->ranking->query;
    enum request_counts counts = builder->profile->info.requests;
    return query->by_count ? counts == REQUESTS_WHOLE && !is_by_package(query)
                           : counts != REQUESTS_NOT_COUNTED;
}

static bool is_in_part(const struct profile *profile, const struct profile_entry *entry,
                       void *context)
{
    (void)profile;
    const struct builder *builder = context;
    return builder->parts.of_labels[entry->labels] == builder->part;
}

static char *copy_name(const char *name)
{
    return name && *name ? xstrdup(name) : NULL;
}

static void add_label_rows(const struct builder *builder, struct ranking_part *part)
{
    const struct profile *profile = builder->profile;
    const char *key = builder->ranking->query.key;
    struct ranking_row *rows = xcalloc(builder->values.shares.count + 1, sizeof(*rows));
    PROFILE_FOR_EACH (entry, profile) {
        if (builder->parts.of_labels[entry->labels] != builder->part)
            continue;
        struct time_row *time = &rows[builder->values.of_labels[entry->labels]].time;
        time_row_add_self(time, entry);
        time->total_ns = time->self_ns;
    }
    if (part->requests && profile->info.requests == REQUESTS_WHOLE && strcmp(key, PACKAGE_KEY) != 0)
        PROFILE_FOR_EACH_REQUEST_COUNT (each, profile)
            if (builder->parts.of_labels[each->labels] == builder->part)
                rows[builder->values.of_labels[each->labels]].requests += each->count;
    ARRAY_FOR_EACH (share, builder->values.shares) {
        struct ranking_row *row = &rows[share->id];
        if (!row->time.total_ns && !row->time.calls && !row->requests)
            continue;
        row->name = copy_name(symbol_label_value(profile->symbols, share->labels, key));
        ARRAY_PUSH(part->rows, *row);
    }
    free(rows);
}

static void add_code_rows(struct builder *builder, struct ranking_part *part)
{
    const struct profile *profile = builder->profile;
    bool lines = builder->ranking->query.lines, is_of_functions = !builder->groups.count;
    struct profile_filter filter = {.keeps = is_in_part, .context = builder};
    time_rows times = is_of_functions
                          ? profile_times(profile, lines ? TIME_BY_LINE : TIME_BY_FUNCTION, &filter)
                          : profile_times_of_groups(profile, &builder->groups, &filter);
    struct buffer name = {0};
    ARRAY_FOR_EACH (time, times) {
        buffer_clear(&name);
        if (is_of_functions)
            symbol_append_frame_name(&name, profile->symbols, time->frame, lines);
        else if (builder->packages.of_stack)
            buffer_append_text(&name, package_name(&builder->packages, time->group));
        else
            buffer_append_text(&name, symbol_string(profile->symbols, time->group));
        ARRAY_PUSH(part->rows, (struct ranking_row){copy_name(name.data), *time, part->requests});
    }
    buffer_free(&name);
    ARRAY_FREE(times);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return ORDER(b->time.self_ns, a->time.self_ns)     ?:
           ORDER(b->time.total_ns, a->time.total_ns)   ?:
           strcmp(a->name ?: "", b->name ?: "");
}

static int compare_by_total(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return ORDER(b->time.total_ns, a->time.total_ns) ?: compare_by_self(a, b);
}

static struct ranking_part make_part(struct builder *builder, const struct share *share)
{
    const struct ranking_query *query = &builder->ranking->query;
    struct ranking_part part = {.labels = share->labels, .total_ns = share->total_ns};
    builder->part = share->id;
    if (counts_parts(builder))
        PROFILE_FOR_EACH_REQUEST_COUNT (each, builder->profile)
            part.requests += builder->parts.of_labels[each->labels] == share->id ? each->count : 0;
    if (builder->ranking->is_of_label)
        add_label_rows(builder, &part);
    else
        add_code_rows(builder, &part);
    ARRAY_SORT(part.rows, query->sorts_by_total ? compare_by_total : compare_by_self);
    ARRAY_FOR_EACH (row, part.rows)
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            part.has_state[state] |= row->time.self_by_state[state] > 0;
    for (; part.rows.count > query->limit; part.rows_left_out++)
        free(part.rows.items[--part.rows.count].name);
    return part;
}

/* A file is a group by its string. It owns the internal functions that it calls. */
static void group_code(struct builder *builder, bool by_package)
{
    const struct symbols *symbols = builder->profile->symbols;
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct time_groups *groups = &builder->groups;
    if (by_package)
        builder->packages = packages_of(symbols);
    *groups = time_groups_new(symbols, by_package ? builder->packages.names.count : sizes.strings);
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        const struct symbol_stack *stack = symbol_stack(symbols, id);
        uint32_t function = symbol_frame(symbols, stack->frame)->function;
        if (by_package) {
            groups->last[id] = builder->packages.of_function[function];
            groups->owner[id] = builder->packages.of_stack[id];
            continue;
        }
        if (symbol_function(symbols, function)->kind == FUNCTION_PHP)
            groups->last[id] = symbol_function(symbols, function)->file;
        groups->owner[id] = groups->last[id] ?: groups->owner[stack->caller];
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return ORDER(b->total_ns, a->total_ns) ?: ORDER(a->id, b->id);
}

struct ranking ranking_of(const struct profile *profile, const struct ranking_query *query)
{
    struct ranking ranking = {.query = *query};
    struct profile *labelled = is_by_package(query) ? packages_label(profile) : NULL;
    ranking.is_of_paths = !strcmp(query->key, PATH_KEY) && profile_is_heap(&profile->info);
    struct profile *paths =
        ranking.is_of_paths ? comparison_group_by_stack(labelled ?: profile) : NULL;
    struct builder builder = {.profile = paths ?: labelled ?: profile, .ranking = &ranking};
    bool is_of_packages = !strcmp(query->key, PACKAGE_KEY) && !packages_are_foreign(profile);
    if (is_of_packages || !strcmp(query->key, FILE_KEY)) {
        group_code(&builder, is_of_packages);
    } else if (!paths && strcmp(query->key, FUNCTION_KEY) != 0) {
        ranking.is_of_label = true;
        builder.values = split_by(builder.profile, &query->key, 1);
    }
    builder.parts = split_by(builder.profile, query->by, query->by_count);
    ARRAY_SORT(builder.parts.shares, compare_shares);
    ARRAY_FOR_EACH (share, builder.parts.shares) {
        if (!share->total_ns)
            break;
        if (ranking.parts.count < query->limit)
            ARRAY_PUSH(ranking.parts, make_part(&builder, share));
        else
            ranking.parts_left_out++;
    }
    split_free(&builder.parts);
    split_free(&builder.values);
    time_groups_free(&builder.groups);
    if (is_of_packages)
        packages_free(&builder.packages);
    profile_free(paths);
    profile_free(labelled);
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    ARRAY_FOR_EACH (part, ranking->parts) {
        ARRAY_FOR_EACH (row, part->rows)
            free(row->name);
        ARRAY_FREE(part->rows);
    }
    ARRAY_FREE(ranking->parts);
}
