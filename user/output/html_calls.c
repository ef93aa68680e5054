#include "output/html_calls.h"

#include "output/calls_table.h"
#include "symbol/frames.h"

struct site {
    uint32_t frame, called_by; /* the application's, and the name of the function above it */
};

/* A marker of a stack, and the link of the next one towards the leaf. */
struct link {
    uint32_t marker, site, inner;
};

struct sum {
    const struct symbols *symbols;
    const struct profile_entry *entries;
    struct entry_calls *of_entries;
    struct intern_table markers, sites, links;
};

static void add_use(void *context, const struct call_use *use)
{
    struct sum *sum = context;
    const struct symbols *symbols = sum->symbols;
    const struct symbol_stack *stack = symbol_stack(symbols, use->application);
    struct site site = {
        stack->frame,
        symbol_frame_function(symbols, symbol_stack(symbols, stack->caller)->frame)->name};
    struct entry_calls *of_entry = &sum->of_entries[use->entry - sum->entries];
    struct link link = {.marker = intern_record(&sum->markers, &use->name),
                        .site = intern_record(&sum->sites, &site),
                        .inner = of_entry->link};
    of_entry->link = intern_record(&sum->links, &link);
    of_entry->count += use->calls;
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

static json_t *list_links(const struct sum *sum)
{
    json_t *list = json_array();
    for (uint32_t id = 0; id < sum->links.count; id++) {
        const struct link *link = INTERNED(struct link, sum->links, id);
        json_array_append_new(list, json_pack("[III]", (json_int_t)link->marker - 1,
                                              (json_int_t)link->site, (json_int_t)link->inner));
    }
    return list;
}

json_t *html_calls(const struct profile *profile, struct entry_calls *of_entries)
{
    struct sum sum = {
        .symbols = profile->symbols,
        .entries = profile_entries(profile, &(size_t){0}),
        .of_entries = of_entries,
        .markers = intern_table_of_records(sizeof(uint32_t), sizeof(uint32_t)),
        .sites = intern_table_of_records(sizeof(struct site), sizeof(struct site)),
        .links = intern_table_of_records(sizeof(struct link), sizeof(struct link)),
    };
    calls_visit(profile, add_use, &sum);
    json_t *calls =
        json_pack("{ss so so so}", "counts", call_counts_name(calls_certainty(profile)), "markers",
                  list_markers(&sum), "sites", list_sites(&sum), "links", list_links(&sum));
    intern_table_free(&sum.markers);
    intern_table_free(&sum.sites);
    intern_table_free(&sum.links);
    return calls;
}
