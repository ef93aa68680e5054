#include "analysis/neighbours.h"

#include <string.h>

#include "base/alloc.h"
#include "symbol/frames.h"
#include "symbol/markers.h"

struct search {
    const struct profile *profile;
    const struct neighbour_query *query;
    bool *is_marker;        /* by string */
    uint32_t *real_callers; /* by stack: its caller, less any markers at the end of that */
};

static uint32_t leaf_name(const struct symbols *symbols, uint32_t stack)
{
    return symbol_frame_function(symbols, symbol_stack(symbols, stack)->frame)->name;
}

static void find_real_callers(struct search *search)
{
    const struct symbols *symbols = search->profile->symbols;
    struct symbol_sizes sizes = symbol_sizes(symbols);
    search->is_marker = xcalloc(sizes.strings, sizeof(bool));
    for (uint32_t id = 1; id < sizes.strings; id++)
        search->is_marker[id] =
            call_marker_parse(symbol_string(symbols, id), &(struct call_marker){0});
    search->real_callers = xcalloc(sizes.stacks, sizeof(uint32_t));
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        uint32_t caller = symbol_stack(symbols, id)->caller;
        search->real_callers[id] =
            search->is_marker[leaf_name(symbols, caller)] ? search->real_callers[caller] : caller;
    }
}

static uint32_t group_of(struct intern_table *names, const struct symbols *symbols, uint32_t stack,
                         bool lines)
{
    struct buffer name = {0};
    if (stack)
        symbol_append_frame_name(&name, symbols, symbol_stack(symbols, stack)->frame, lines);
    else
        buffer_append_text(&name, NO_CALLER_NAME);
    uint32_t group = intern_blob(names, name.data, name.size);
    buffer_free(&name);
    return group;
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return ORDER(b->ns, a->ns) ?: strcmp(a->name, b->name);
}

/* Frees `groups` and `names`. Without overlaps, the list adds up to `whole_ns`. */
static struct neighbour_list sum_up(const struct search *search, struct time_groups *groups,
                                    struct intern_table *names, int64_t whole_ns)
{
    groups->count = names->count;
    time_rows rows = profile_times_of_groups(search->profile, groups, NULL);
    struct neighbour_list list = {0};
    ARRAY_FOR_EACH (row, rows) {
        if (!row->group || !row->total_ns)
            continue;
        const char *name = INTERNED(struct blob, *names, row->group)->bytes;
        ARRAY_PUSH(list.first, (struct neighbour){xstrdup(name), row->total_ns});
        list.overlaps |= row->total_ns > whole_ns;
        whole_ns -= list.overlaps ? 0 : row->total_ns;
    }
    ARRAY_SORT(list.first, compare_neighbours);
    for (; list.first.count > search->query->limit; list.left_out++)
        free(list.first.items[--list.first.count].name);
    ARRAY_FREE(rows);
    time_groups_free(groups);
    intern_table_free(names);
    return list;
}

static struct neighbour_list callers_of(const struct search *search, const struct time_row *time)
{
    const struct symbols *symbols = search->profile->symbols;
    uint32_t name = symbol_frame_function(symbols, time->frame)->name;
    struct time_groups groups = time_groups_new(symbols, 0);
    struct intern_table names = intern_table_of_blobs();
    for (uint32_t id = symbol_sizes(symbols).stacks - 1; id; id--)
        if (leaf_name(symbols, id) == name)
            groups.last[id] =
                group_of(&names, symbols, search->real_callers[id], search->query->lines);
    return sum_up(search, &groups, &names, time->total_ns);
}

static struct neighbour_list callees_of(const struct search *search, const struct time_row *time)
{
    const struct symbols *symbols = search->profile->symbols;
    uint32_t name = symbol_frame_function(symbols, time->frame)->name;
    struct time_groups groups = time_groups_new(symbols, 0);
    struct intern_table names = intern_table_of_blobs();
    for (uint32_t id = symbol_sizes(symbols).stacks - 1; id; id--) {
        uint32_t caller =
            search->is_marker[name] ? symbol_stack(symbols, id)->caller : search->real_callers[id];
        if (leaf_name(symbols, caller) != name || symbol_stack_less_jit(symbols, id) != id)
            continue;
        bool is_passed_over = search->is_marker[leaf_name(symbols, id)] && !search->is_marker[name];
        (is_passed_over ? groups.owner : groups.last)[id] = group_of(&names, symbols, id, false);
    }
    return sum_up(search, &groups, &names, time->total_ns - time->self_ns);
}

static int compare_neighbourhoods(const void *left, const void *right)
{
    const struct neighbourhood *a = left, *b = right;
    return ORDER(b->time.total_ns, a->time.total_ns) ?: strcmp(a->name, b->name);
}

struct neighbourhoods neighbourhoods_of(const struct profile *profile,
                                        const struct neighbour_query *query)
{
    struct neighbourhoods found = {0};
    time_rows times = profile_times(profile, TIME_BY_FUNCTION, NULL);
    ARRAY_FOR_EACH (time, times) {
        const char *name = symbol_string(
            profile->symbols, symbol_frame_function(profile->symbols, time->frame)->name);
        if (*name && query->chosen(name, query->context))
            ARRAY_PUSH(found.first, (struct neighbourhood){.name = name, .time = *time});
    }
    ARRAY_FREE(times);
    ARRAY_SORT(found.first, compare_neighbourhoods);
    found.left_out = found.first.count - MIN(found.first.count, query->limit);
    found.first.count -= found.left_out;

    struct search search = {.profile = profile, .query = query};
    find_real_callers(&search);
    ARRAY_FOR_EACH (each, found.first) {
        each->callers = callers_of(&search, &each->time);
        each->callees = callees_of(&search, &each->time);
    }
    free(search.is_marker);
    free(search.real_callers);
    return found;
}

static void free_list(struct neighbour_list *list)
{
    ARRAY_FOR_EACH (neighbour, list->first)
        free(neighbour->name);
    ARRAY_FREE(list->first);
}

void neighbourhoods_free(struct neighbourhoods *found)
{
    ARRAY_FOR_EACH (each, found->first) {
        free_list(&each->callers);
        free_list(&each->callees);
    }
    ARRAY_FREE(found->first);
}
