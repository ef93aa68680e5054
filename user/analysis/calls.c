#include "analysis/calls.h"

#include <string.h>

#include "analysis/caller.h"
#include "base/alloc.h"
#include "symbol/frames.h"

enum call_counts calls_certainty(const struct profile *profile)
{
    if (profile->info.calls != CALLS_NOT_ASKED)
        return profile->info.calls;
    return profile->total_calls ? CALLS_AT_LEAST : CALLS_UNKNOWN;
}

static uint32_t leaf_name(const struct symbols *symbols, uint32_t stack)
{
    return symbol_frame_function(symbols, symbol_stack(symbols, stack)->frame)->name;
}

/* By stack, the longest part of it that ends in a marker. */
static uint32_t *find_markers(const struct symbols *symbols)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    bool *is_marker = xcalloc(sizes.strings, sizeof(*is_marker));
    for (uint32_t id = 1; id < sizes.strings; id++)
        is_marker[id] = call_marker_parse(symbol_string(symbols, id), &(struct call_marker){0});
    uint32_t *markers = xcalloc(sizes.stacks, sizeof(*markers));
    for (uint32_t id = 1; id < sizes.stacks; id++)
        markers[id] =
            is_marker[leaf_name(symbols, id)] ? id : markers[symbol_stack(symbols, id)->caller];
    free(is_marker);
    return markers;
}

void calls_visit(const struct profile *profile,
                 void (*visit)(void *context, const struct call_use *use), void *context)
{
    const struct symbols *symbols = profile->symbols;
    bool has_counts = calls_certainty(profile) != CALLS_UNKNOWN;
    uint32_t *markers = find_markers(symbols), *applications = application_stacks(symbols);
    uint32_t *last_visit = xcalloc(symbol_sizes(symbols).strings, sizeof(*last_visit)), visits = 0;
    PROFILE_FOR_EACH (entry, profile) {
        visits++;
        for (uint32_t at = markers[entry->stack]; at;
             at = markers[symbol_stack(symbols, at)->caller]) {
            struct call_use use = {.entry = entry,
                                   .name = leaf_name(symbols, at),
                                   .application = applications[at],
                                   .calls = has_counts && at == entry->stack ? entry->calls : 0};
            if (last_visit[use.name] != visits && (use.calls || entry->value))
                visit(context, &use);
            last_visit[use.name] = visits;
        }
    }
    free(last_visit);
    free(applications);
    free(markers);
}

/* The calls of one marker from one frame. */
struct site {
    uint32_t name, frame; /* the key */
    int64_t calls, ns;
};

struct sum {
    const struct symbols *symbols;
    struct intern_table sites;
};

static void add_to_site(void *context, const struct call_use *use)
{
    struct sum *sum = context;
    struct site key = {.name = use->name,
                       .frame = symbol_stack(sum->symbols, use->application)->frame};
    uint32_t id = intern_record(&sum->sites, &key);
    INTERNED(struct site, sum->sites, id)->calls += use->calls;
    INTERNED(struct site, sum->sites, id)->ns += use->entry->value;
}

/* A marker's sites come together, the busiest first. */
static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (a->name != b->name)
        return ORDER(a->name, b->name);
    if (a->calls != b->calls)
        return ORDER(b->calls, a->calls);
    return ORDER(b->ns, a->ns) ?: ORDER(a->frame, b->frame);
}

static int compare_rows(const void *left, const void *right)
{
    const struct call_row *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return ORDER(b->total_ns, a->total_ns);
    return ORDER(b->calls, a->calls) ?: strcmp(a->marker.kind, b->marker.kind);
}

call_rows calls_by_marker(const struct profile *profile)
{
    struct sum sum = {profile->symbols,
                      intern_table_of_records(sizeof(struct site), offsetof(struct site, calls))};
    calls_visit(profile, add_to_site, &sum);
    struct site *sites = sum.sites.records;
    qsort(sites, sum.sites.count, sizeof(*sites), compare_sites);
    call_rows rows = {0};
    for (const struct site *site = sites + 1; site < sites + sum.sites.count; site++) {
        if (!rows.count || site->name != site[-1].name) {
            struct call_row row = {.frame = site->frame};
            call_marker_parse(symbol_string(profile->symbols, site->name), &row.marker);
            ARRAY_PUSH(rows, row);
        }
        rows.items[rows.count - 1].calls += site->calls;
        rows.items[rows.count - 1].total_ns += site->ns;
    }
    ARRAY_SORT(rows, compare_rows);
    intern_table_free(&sum.sites);
    return rows;
}
