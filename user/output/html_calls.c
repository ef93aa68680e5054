#include "output/html_calls.h"

#include <string.h>

#include "output/calls_table.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

struct site {
    uint32_t frame, called_by; /* the application's, and the name of the function above it */
};

/* All that the controls of the page do not tell apart. */
struct cell {
    uint32_t marker, site, endpoint, state; /* the key */
    int64_t ns, calls;
};

struct sum {
    const struct symbols *symbols;
    struct intern_table *endpoints;
    struct intern_table markers, sites, cells;
};

static void add_use(void *context, const struct call_use *use)
{
    struct sum *sum = context;
    const struct symbols *symbols = sum->symbols;
    const struct symbol_stack *stack = symbol_stack(symbols, use->application);
    struct site site = {
        stack->frame,
        symbol_frame_function(symbols, symbol_stack(symbols, stack->caller)->frame)->name};
    const char *endpoint =
        symbol_label_value(symbols, use->entry->labels, label_key(LABEL_ENDPOINT)) ?: "";
    struct cell key = {.marker = intern_record(&sum->markers, &use->name),
                       .site = intern_record(&sum->sites, &site),
                       .endpoint = intern_blob(sum->endpoints, endpoint, strlen(endpoint)),
                       .state = use->entry->state};
    uint32_t id = intern_record(&sum->cells, &key);
    INTERNED(struct cell, sum->cells, id)->ns += use->entry->value;
    INTERNED(struct cell, sum->cells, id)->calls += use->calls;
}

static json_t *list_markers(const struct sum *sum)
{
    json_t *list = json_array();
    for (uint32_t id = 1; id < sum->markers.count; id++) {
        struct call_marker marker;
        call_marker_parse(symbol_string(sum->symbols, *INTERNED(uint32_t, sum->markers, id)),
                          &marker);
        json_array_append_new(list, json_pack("[s#s#]", marker.kind, marker.kind_size, marker.text,
                                              marker.text_size));
    }
    return list;
}

/* The first is that of calls with no PHP frame above them. */
static json_t *list_sites(const struct sum *sum)
{
    json_t *list = json_array();
    struct buffer place = {0};
    for (uint32_t id = 0; id < sum->sites.count; id++) {
        const struct site *site = INTERNED(struct site, sum->sites, id);
        buffer_clear(&place);
        calls_append_place(&place, sum->symbols, site->frame);
        uint32_t name = symbol_frame_function(sum->symbols, site->frame)->name;
        json_array_append_new(list,
                              json_pack("[sss]", place.data, symbol_string(sum->symbols, name),
                                        symbol_string(sum->symbols, site->called_by)));
    }
    buffer_free(&place);
    return list;
}

static json_t *list_cells(const struct sum *sum)
{
    static const char *const activities[] = {
        [THREAD_RUNNING] = "running", [THREAD_RUNNABLE] = "runnable", [THREAD_BLOCKED] = "waiting"};
    json_t *list = json_array();
    for (uint32_t id = 1; id < sum->cells.count; id++) {
        const struct cell *cell = INTERNED(struct cell, sum->cells, id);
        json_array_append_new(list, json_pack("[iiisII]", (int)cell->marker - 1, (int)cell->site,
                                              (int)cell->endpoint, activities[cell->state],
                                              (json_int_t)cell->ns, (json_int_t)cell->calls));
    }
    return list;
}

json_t *html_calls(const struct profile *profile, struct intern_table *endpoints)
{
    struct sum sum = {
        .symbols = profile->symbols,
        .endpoints = endpoints,
        .markers = intern_table_of_records(sizeof(uint32_t), sizeof(uint32_t)),
        .sites = intern_table_of_records(sizeof(struct site), sizeof(struct site)),
        .cells = intern_table_of_records(sizeof(struct cell), offsetof(struct cell, ns)),
    };
    calls_visit(profile, add_use, &sum);
    json_t *calls =
        json_pack("{ss so so so}", "counts", call_counts_name(calls_certainty(profile)), "markers",
                  list_markers(&sum), "sites", list_sites(&sum), "cells", list_cells(&sum));
    intern_table_free(&sum.markers);
    intern_table_free(&sum.sites);
    intern_table_free(&sum.cells);
    return calls;
}
