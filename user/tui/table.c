#include "tui/table.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "profile/times.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

#define NO_LABEL_NAME "[none]"
#define LEAST_SECTION_ROWS 3

const char *const table_view_names[VIEW_COUNT] = {"functions", "lines", "endpoints", "workers"};
const char *const table_sort_names[SORT_COUNT] = {"self", "total", "waiting", "name"};

struct builder {
    const struct profile *profile;
    const struct table_query *query;
    struct profile_filter focus;
    ARRAY(const struct profile_entry *) entries; /* those in focus */
    struct table table;
};

/* A row being summed from entries. */
struct group {
    struct group_key {
        const char *name; /* interned, so equal if the text is */
        uint64_t within;  /* a section, a file and line, or the label that a function is under */
    } key;
    const struct profile_entry *last_entry; /* a stack counts once in total_ns */
    uint32_t frame;
    int64_t self_ns, waiting_ns, runnable_ns, total_ns;
    int64_t busiest_ns; /* of a label's function `frame` */
};

bool table_shows_labels(const struct table_query *query)
{
    return !query->function && (query->view == VIEW_ENDPOINTS || query->view == VIEW_WORKERS);
}

bool table_shows_memory(const struct table_query *query)
{
    return query->memory && !query->function && query->view == VIEW_WORKERS;
}

static const char *label_of(const struct profile *profile, const struct profile_entry *entry,
                            enum table_view view)
{
    enum label label = view == VIEW_ENDPOINTS ? LABEL_ENDPOINT : LABEL_PID;
    const char *value = symbol_label_value(profile->symbols, entry->labels, label_key(label));
    return value ? value : NO_LABEL_NAME;
}

static bool is_in_focus(const struct profile *profile, const struct profile_entry *entry,
                        void *context)
{
    const struct table_query *query = context;
    return !query->focus || strcmp(label_of(profile, entry, query->focus_view), query->focus) == 0;
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
    uint32_t name = symbol_frame_function(profile->symbols, frame)->name;
    return name ? symbol_string(profile->symbols, name) : UNKNOWN_FRAME_NAME;
}

static char *place_of(const struct profile *profile, uint32_t frame, bool by_line)
{
    const struct symbol_function *function = symbol_frame_function(profile->symbols, frame);
    const char *file = symbol_string(profile->symbols, function->file);
    uint32_t line = by_line ? symbol_frame(profile->symbols, frame)->line : function->start_line;
    /* File-level code and closures say where they are in their names. */
    if (!by_line && strstr(name_of(profile, frame), file))
        return xstrdup("");
    return *file && line ? xasprintf("%s:%u", file, line) : xstrdup(file);
}

static void add_row(struct builder *builder, struct table_row row)
{
    const char *filter = builder->query->filter;
    bool is_opened = builder->query->function && row.section == SECTION_MAIN;
    if (!filter || is_opened || strcasestr(row.name, filter) || strcasestr(row.detail, filter)) {
        ARRAY_PUSH(builder->table.rows, row);
        builder->table.section_sizes[row.section]++;
    } else {
        free(row.detail);
    }
}

static struct group *count_entry(struct intern_table *groups, struct group_key key,
                                 const struct profile_entry *entry, bool is_self)
{
    uint32_t id = intern_record(groups, &key);
    struct group *group = INTERNED(struct group, *groups, id);
    if (is_self) {
        group->self_ns += entry->value;
        group->waiting_ns += entry->state == THREAD_BLOCKED ? entry->value : 0;
        group->runnable_ns += entry->state == THREAD_RUNNABLE ? entry->value : 0;
    }
    if (group->last_entry != entry)
        group->total_ns += entry->value;
    group->last_entry = entry;
    return group;
}

static struct group_key key_of_line(const struct profile *profile, uint32_t frame)
{
    uint64_t file = symbol_frame_function(profile->symbols, frame)->file;
    return (struct group_key){name_of(profile, frame),
                              file ? file << 32 | symbol_frame(profile->symbols, frame)->line : 0};
}

/* Built-in functions and C code have no lines, so their time goes to the line that called them. */
static void count_line(const struct builder *builder, struct intern_table *groups,
                       const struct profile_entry *entry)
{
    const struct profile *profile = builder->profile;
    const struct symbol_stack *leaf = symbol_stack(profile->symbols, entry->stack);
    const struct symbol_stack *source = leaf;
    while (source->frame && !symbol_frame_function(profile->symbols, source->frame)->file)
        source = symbol_stack(profile->symbols, source->caller);
    count_entry(groups, key_of_line(profile, source->frame ? source->frame : leaf->frame), entry,
                true);
}

static const struct symbol_stack *leaf_of(const struct profile *profile,
                                          const struct profile_entry *entry)
{
    return symbol_stack(profile->symbols, symbol_stack_less_jit(profile->symbols, entry->stack));
}

static void count_label(const struct builder *builder, struct intern_table *groups,
                        const struct profile_entry *entry)
{
    const struct profile *profile = builder->profile;
    const char *value = label_of(profile, entry, builder->query->view);
    uint32_t leaf = leaf_of(profile, entry)->frame;
    struct group_key function = {name_of(profile, leaf), (uintptr_t)value};
    int64_t function_ns = count_entry(groups, function, entry, true)->self_ns;
    struct group *group = count_entry(groups, (struct group_key){value, SECTION_MAIN}, entry, true);
    if (function_ns > group->busiest_ns) {
        group->busiest_ns = function_ns;
        group->frame = leaf;
    }
}

static void count_calls(const struct builder *builder, struct intern_table *groups,
                        const struct profile_entry *entry)
{
    const struct profile *profile = builder->profile;
    const struct symbol_stack *leaf = leaf_of(profile, entry);
    for (const struct symbol_stack *callee = leaf; callee->caller;) {
        const struct symbol_stack *caller = symbol_stack(profile->symbols, callee->caller);
        struct group_key from = {name_of(profile, caller->frame), SECTION_CALLERS};
        struct group_key to = {name_of(profile, callee->frame), SECTION_CALLEES};
        if (strcmp(to.name, builder->query->function) == 0)
            count_entry(groups, from, entry, callee == leaf)->frame = caller->frame;
        if (strcmp(from.name, builder->query->function) == 0)
            count_entry(groups, to, entry, callee == leaf)->frame = callee->frame;
        callee = caller;
    }
}

static char *describe_label(const struct builder *builder, const struct group *group)
{
    const struct profile *profile = builder->profile;
    const char *pool = NULL;
    if (builder->query->view == VIEW_WORKERS)
        pool =
            symbol_label_value(profile->symbols, group->last_entry->labels, label_key(LABEL_POOL));
    return xasprintf("%s%s%.0f%% in %s", pool ? pool : "", pool ? ", " : "",
                     100.0 * (double)group->busiest_ns / (double)group->total_ns,
                     name_of(profile, group->frame));
}

static void add_group_rows(struct builder *builder, const struct intern_table *groups)
{
    const struct profile *profile = builder->profile;
    for (uint32_t id = 1; id < groups->count; id++) {
        const struct group *group = INTERNED(struct group, *groups, id);
        struct table_row row = {group->key.name, .self_ns = group->self_ns,
                                .waiting_ns = group->waiting_ns, .runnable_ns = group->runnable_ns,
                                .total_ns = group->total_ns};
        if (builder->query->function) {
            row.section = (enum row_section)group->key.within;
            row.kind = symbol_frame_function(profile->symbols, group->frame)->kind;
            row.detail = place_of(profile, group->frame, false);
            add_row(builder, row);
        } else if (group->key.within == SECTION_MAIN) {
            row.detail = describe_label(builder, group);
            add_row(builder, row);
        }
    }
}

static void add_memory(struct builder *builder, const struct intern_table *groups)
{
    struct intern_table sampled = intern_table_of_blobs();
    for (uint32_t id = 1; id < groups->count; id++) {
        const struct group_key *key = &INTERNED(struct group, *groups, id)->key;
        if (key->within == SECTION_MAIN)
            intern_blob(&sampled, key->name, strlen(key->name));
    }
    const struct usage **usages = xcalloc(sampled.count, sizeof(const struct usage *));
    size_t with_samples = builder->table.rows.count;
    ARRAY_FOR_EACH (usage, *builder->query->memory) {
        uint32_t id = intern_find(&sampled, usage->name, strlen(usage->name));
        if (id)
            usages[id] = usage;
        else if (!builder->query->focus)
            add_row(builder, (struct table_row){usage->name, xstrdup(usage->pool), .usage = usage});
    }
    for (size_t i = 0; i < with_samples; i++) {
        struct table_row *row = &builder->table.rows.items[i];
        row->usage = usages[intern_find(&sampled, row->name, strlen(row->name))];
    }
    free(usages);
    intern_table_free(&sampled);
}

/* Returns the groups that `count` makes of the entries in focus. */
static struct intern_table group_entries(const struct builder *builder,
                                         void (*count)(const struct builder *,
                                                       struct intern_table *,
                                                       const struct profile_entry *))
{
    struct intern_table groups =
        intern_table_of_records(sizeof(struct group), sizeof(struct group_key));
    ARRAY_FOR_EACH (entry, builder->entries)
        count(builder, &groups, *entry);
    return groups;
}

static void add_function_rows(struct builder *builder, bool by_line, enum row_section section)
{
    const struct profile *profile = builder->profile;
    const char *only = builder->query->function;
    struct intern_table lines =
        by_line ? group_entries(builder, count_line) : (struct intern_table){0};
    time_rows times =
        profile_times(profile, by_line ? TIME_BY_LINE : TIME_BY_FUNCTION, &builder->focus);
    ARRAY_FOR_EACH (time, times) {
        const struct symbol_function *function =
            symbol_frame_function(profile->symbols, time->frame);
        struct table_row row = {.name = name_of(profile, time->frame),
                                .kind = function->kind,
                                .section = section,
                                .self_ns = time->self_ns,
                                .waiting_ns = time->self_by_state[THREAD_BLOCKED],
                                .runnable_ns = time->self_by_state[THREAD_RUNNABLE],
                                .total_ns = time->total_ns};
        if (only && strcmp(row.name, only) != 0)
            continue;
        if (by_line) {
            struct group_key key = key_of_line(profile, time->frame);
            uint32_t id = intern_record(&lines, &key);
            row.self_ns = INTERNED(struct group, lines, id)->self_ns;
            row.waiting_ns = INTERNED(struct group, lines, id)->waiting_ns;
            row.runnable_ns = INTERNED(struct group, lines, id)->runnable_ns;
            if (!function->file && (only || !row.self_ns))
                continue;
        }
        row.detail = place_of(profile, time->frame, by_line);
        add_row(builder, row);
    }
    ARRAY_FREE(times);
    intern_table_free(&lines);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct table_row *a = left, *b = right;
    enum table_sort sort = *(const enum table_sort *)context;
    /* Callers and callees are read for the time that flows through them. */
    if (sort == SORT_SELF && a->section != SECTION_MAIN)
        sort = SORT_TOTAL;
    int order = ORDER(a->section, b->section);
    if (!order && sort == SORT_TOTAL)
        order = ORDER(b->total_ns, a->total_ns);
    if (!order && sort == SORT_WAITING)
        order = ORDER(b->waiting_ns, a->waiting_ns);
    if (!order && sort != SORT_NAME)
        order = ORDER(b->self_ns, a->self_ns);
    if (!order && sort != SORT_NAME)
        order = ORDER(b->total_ns, a->total_ns);
    if (!order)
        order = strverscmp(a->name, b->name);
    return order ? order : strverscmp(a->detail, b->detail);
}

struct table table_build(const struct profile *profile, const struct table_query *query)
{
    struct builder builder = {.profile = profile,
                              .query = query,
                              .table.is_bytes = profile_is_bytes(&profile->info),
                              .focus = {.keeps = is_in_focus, .context = (void *)query}};
    PROFILE_FOR_EACH (entry, profile) {
        if (!entry->value || !profile_filter_keeps(&builder.focus, profile, entry))
            continue;
        ARRAY_PUSH(builder.entries, entry);
        builder.table.total_ns += entry->value;
        builder.table.waiting_ns += entry->state == THREAD_BLOCKED ? entry->value : 0;
        builder.table.runnable_ns += entry->state == THREAD_RUNNABLE ? entry->value : 0;
    }
    if (query->function || table_shows_labels(query)) {
        struct intern_table groups =
            group_entries(&builder, query->function ? count_calls : count_label);
        add_group_rows(&builder, &groups);
        if (table_shows_memory(query))
            add_memory(&builder, &groups);
        intern_table_free(&groups);
    }
    if (query->function)
        add_function_rows(&builder, true, SECTION_LINES);
    if (!table_shows_labels(query))
        add_function_rows(&builder, !query->function && query->view == VIEW_LINES, SECTION_MAIN);
    ARRAY_FREE(builder.entries);
    if (builder.table.rows.count)
        qsort_r(builder.table.rows.items, builder.table.rows.count, sizeof(struct table_row),
                compare_rows, (void *)&query->sort);
    return builder.table;
}

static size_t rows_within(const struct table *table, size_t section_limit)
{
    size_t rows = 0;
    for (enum row_section section = 0; section < SECTION_COUNT; section++)
        rows += MIN(table->section_sizes[section], section_limit);
    return rows;
}

void table_fit_sections(struct table *table, size_t rows)
{
    size_t limit = MAX(rows, LEAST_SECTION_ROWS), kept = 0;
    while (limit > LEAST_SECTION_ROWS && rows_within(table, limit) > rows)
        limit--;
    size_t taken[SECTION_COUNT] = {0};
    ARRAY_FOR_EACH (row, table->rows) {
        if (++taken[row->section] <= limit)
            table->rows.items[kept++] = *row;
        else
            free(row->detail);
    }
    table->rows.count = kept;
    table->section_limit = limit;
}

void table_free(struct table *table)
{
    ARRAY_FOR_EACH (row, table->rows)
        free(row->detail);
    ARRAY_FREE(table->rows);
}
