#include "analysis/costs.h"

#include <string.h>

#include "analysis/caller.h"
#include "analysis/work.h"
#include "request/facts.h"
#include "symbol/frames.h"

/* Of a name or a path in a finding. */
#define MAX_TEXT_BYTES 1024

struct site {
    uint32_t cost, function, frame; /* the key */
    int64_t ns;
};

static struct cost_group *group_of(struct costs *costs, const struct symbols *symbols,
                                   uint32_t labels)
{
    struct group_name name = group_name_of_labels(symbols, labels);
    struct cost_group *group;
    HASH_FIND_STR(costs->groups, name.text, group);
    if (!group && HASH_COUNT(costs->groups) >= MAX_COST_GROUPS) {
        name = (struct group_name){0};
        HASH_FIND_STR(costs->groups, name.text, group);
    }
    if (!group) {
        group = xcalloc(1, sizeof(*group));
        group->name = name;
        HASH_ADD_STR(costs->groups, name.text, group);
    }
    group->has_requests |= symbol_label_value(symbols, labels, label_key(LABEL_POOL)) ||
                           symbol_label_value(symbols, labels, label_key(LABEL_ENDPOINT));
    return group;
}

/* A wait for a CPU within a call is not the call's fault. It does go with work that is saved. */
static enum cost cost_in_state(enum cost cost, enum thread_state state)
{
    bool is_call = cost == COST_DNS || cost == COST_CONNECTING;
    return (cost == COST_SESSION && state != THREAD_BLOCKED) ||
                   (is_call && state == THREAD_RUNNABLE)
               ? COST_ALL
               : cost;
}

static void add_entry(int64_t ns[COSTS], const struct profile_entry *entry, struct work work)
{
    bool counts[COSTS] = {
        [COST_ALL] = true,
        [COST_RUNNING] = entry->state == THREAD_RUNNING,
        [COST_RUNNABLE] = entry->state == THREAD_RUNNABLE,
        [COST_XDEBUG] = work.is_in_xdebug,
        [COST_SEARCHING] = work.is_searching,
        [COST_CHECKING] = work.is_checking,
    };
    counts[work.cost] = true;
    for (enum cost cost = 0; cost < COSTS; cost++)
        if (counts[cost])
            add_time(&ns[cost], entry->value);
}

static void append_cut(struct buffer *out, const char *text)
{
    size_t size = strnlen(text, MAX_TEXT_BYTES);
    while (size && (text[size] & 0xc0) == 0x80) /* the middle of a character */
        size--;
    buffer_append(out, text, size);
}

void costs_append_place(struct buffer *out, const struct symbols *symbols, uint32_t frame)
{
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    append_cut(out, symbol_string(symbols, function->file ?: function->name));
    if (function->file && symbol_frame(symbols, frame)->line)
        buffer_printf(out, ":%u", symbol_frame(symbols, frame)->line);
}

/* Of equal ones the first by name, as their order differs between a run and its file. */
static void keep_if_largest(struct cost_site *largest, const struct symbols *symbols,
                            const struct site *site)
{
    if (!site->ns || site->ns < largest->ns)
        return;
    struct buffer function = {0}, place = {0};
    append_cut(&function, symbol_string(symbols, symbol_function(symbols, site->function)->name));
    costs_append_place(&place, symbols, site->frame);
    struct cost_site other = {function.data, place.data, site->ns};
    if (other.ns > largest->ns ||
        (strcmp(other.place, largest->place) ?: strcmp(other.function, largest->function)) < 0) {
        struct cost_site old = *largest;
        *largest = other;
        other = old;
    }
    free(other.function);
    free(other.place);
}

void costs_add(struct costs *costs, const struct profile *profile)
{
    const struct symbols *symbols = profile->symbols;
    struct work *works = work_of_stacks(symbols);
    uint32_t *applications = NULL;
    struct cost_group **groups = xcalloc(symbol_sizes(symbols).label_sets, sizeof(void *));
    struct intern_table sites = intern_table_of_records(sizeof(struct site), 3 * sizeof(uint32_t));
    PROFILE_FOR_EACH (entry, profile) {
        struct work work = works[entry->stack];
        work.cost = cost_in_state(work.cost, entry->state);
        if (!groups[entry->labels])
            groups[entry->labels] = group_of(costs, symbols, entry->labels);
        add_entry(groups[entry->labels]->ns, entry, work);
        add_entry(costs->ns, entry, work);
        if (work.cost < COST_AUTOLOADING)
            continue;
        applications = applications ?: application_stacks(symbols);
        struct site key = {.cost = work.cost, .function = work.function};
        /* Every line that names a class autoloads. */
        if (work.cost != COST_AUTOLOADING)
            key.frame = symbol_stack(symbols, applications[entry->stack])->frame;
        uint32_t id = intern_record(&sites, &key);
        INTERNED(struct site, sites, id)->ns += entry->value;
    }
    for (uint32_t id = 1; id < sites.count; id++) {
        const struct site *site = INTERNED(struct site, sites, id);
        keep_if_largest(&costs->sites[site->cost], symbols, site);
    }
    intern_table_free(&sites);
    free(groups);
    free(applications);
    free(works);
}

void costs_free(struct costs *costs)
{
    HASH_RELEASE_ALL(costs->groups, free);
    for (enum cost cost = 0; cost < COSTS; cost++) {
        free(costs->sites[cost].function);
        free(costs->sites[cost].place);
    }
}
