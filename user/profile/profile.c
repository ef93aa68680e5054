#include "profile/profile.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "profile/slices.h"
#include "symbol/copy.h"
#include "symbol/markers.h"

#define ENTRY_KEY_SIZE offsetof(struct profile_entry, value)

bool profile_is_time(const struct profile_info *info)
{
    return !strcmp(info->column.unit, "nanoseconds");
}

bool profile_is_bytes(const struct profile_info *info)
{
    return !strcmp(info->column.unit, "bytes");
}

bool profile_is_calls(const struct profile_info *info)
{
    return !strcmp(info->column.name, CALLS_COLUMN.name);
}

void profile_set_time(struct profile_info *info, enum profile_mode mode, int64_t period_ns)
{
    static const struct column columns[] = {[MODE_CPU] = {"cpu", "nanoseconds"},
                                            [MODE_WALL] = {"wall", "nanoseconds"},
                                            [MODE_OFFCPU] = {"off_cpu", "nanoseconds"}};
    info->column = columns[mode];
    info->mode = mode;
    info->period_ns = MAX(period_ns, 1);
}

bool profile_is_heap(const struct profile_info *info)
{
    return !strcmp(info->column.name, RETAINED_COLUMN.name);
}

void profile_set_column(struct profile_info *info, struct column column)
{
    info->column = column;
    info->period_ns = 1;
}

bool profile_is_time_of_mode(const struct profile_info *info)
{
    struct profile_info usual;
    profile_set_time(&usual, info->mode, 1);
    return profile_is_time(info) && !strcmp(info->column.name, usual.column.name);
}

struct profile *profile_new_in(struct symbols *symbols)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->symbols = symbols_retain(symbols);
    profile->entries = intern_table_of_children(sizeof(struct profile_entry), ENTRY_KEY_SIZE);
    profile->requests = intern_table_of_records(sizeof(struct request_count), sizeof(uint32_t));
    return profile;
}

struct profile *profile_new(enum profile_mode mode, int64_t period_ns)
{
    struct profile *profile = profile_new_in(symbols_new());
    symbols_release(profile->symbols);
    profile_set_time(&profile->info, mode, period_ns);
    return profile;
}

struct profile *profile_new_like(const struct profile *from)
{
    struct profile *profile = profile_new_in(from->symbols);
    profile->info = from->info;
    return profile;
}

struct profile *profile_new_for(const struct profile *from)
{
    struct profile *profile = profile_new_like(from);
    PROFILE_FOR_EACH_REQUEST_COUNT (each, from)
        profile_add_requests(profile, each->labels, each->count);
    conditions_add_all(&profile->conditions, &from->conditions);
    return profile;
}

struct profile *profile_of_calls(const struct profile *from)
{
    struct profile *profile = profile_new_for(from);
    profile_set_column(&profile->info, CALLS_COLUMN);
    PROFILE_FOR_EACH (each, from) {
        struct profile_entry entry = *each;
        entry.value = entry.calls;
        profile_add(profile, entry);
    }
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    symbols_release(profile->symbols);
    intern_table_free(&profile->entries);
    intern_table_free(&profile->requests);
    ARRAY_FREE(profile->conditions);
    free(profile);
}

void profile_add(struct profile *profile, struct profile_entry entry)
{
    int64_t value = MIN(MAX(entry.value, 0), INT64_MAX - profile->total_ns);
    int64_t calls = MIN(MAX(entry.calls, 0), INT64_MAX - profile->total_calls);
    if (!value && !calls)
        return;
    uint32_t id = intern_record(&profile->entries, &entry);
    INTERNED(struct profile_entry, profile->entries, id)->value += value;
    INTERNED(struct profile_entry, profile->entries, id)->calls += calls;
    profile->total_ns += value;
    profile->total_calls += calls;
}

bool profile_add_sample(struct profile *profile, const struct sample *sample)
{
    struct profile_entry entry = {.stack = sample->stack,
                                  .labels = sample->labels,
                                  .state = sample->state,
                                  .value = sample->ns,
                                  .calls = sample->is_call};
    if (!symbols_has_room(profile->symbols, sample->lineage)) {
        /* Each new slice would cost the samples of stacks that are known. */
        slices_drop(profile);
        if (!intern_find(&profile->entries, &entry, ENTRY_KEY_SIZE))
            return false;
    }
    if (profile->info.slicing.width_ns) {
        int64_t end_ns = sample->time_ns + profile->epoch_of_clock_ns;
        int64_t start_ns = sample->state == THREAD_RUNNING ? end_ns : end_ns - sample->ns;
        slices_add(profile, entry, MAX(start_ns, profile->info.start_epoch_ns), end_ns);
    } else {
        profile_add(profile, entry);
    }
    size_t bytes = MAX(profile->entries.bytes, profile->charged_bytes);
    symbols_charge(profile->symbols, sample->lineage, bytes - profile->charged_bytes);
    profile->charged_bytes = bytes;
    return true;
}

void profile_add_requests(struct profile *profile, uint32_t labels, int64_t count)
{
    count = MIN(MAX(count, 0), INT64_MAX - profile->total_requests);
    uint32_t id = intern_record(&profile->requests, &labels);
    INTERNED(struct request_count, profile->requests, id)->count += count;
    profile->total_requests += count;
}

void profile_merge(struct profile *into, const struct profile *from,
                   const struct profile_filter *filter)
{
    const struct slicing *theirs = &from->info.slicing;
    if (theirs->count)
        slices_cover(into, slice_start_epoch_ns(theirs, 0),
                     slice_start_epoch_ns(theirs, theirs->count - 1) + 1, theirs->width_ns);
    else if (!profile_is_empty(from))
        slices_drop(into);
    struct symbol_copier *copier = symbol_copier_new(into->symbols, from->symbols);
    PROFILE_FOR_EACH (entry, from) {
        if (!profile_filter_keeps(filter, from, entry))
            continue;
        struct profile_entry copy = *entry;
        copy.stack = symbol_copy_stack(copier, entry->stack);
        copy.labels = symbol_copy_labels(copier, entry->labels);
        copy.slice = slice_at(&into->info.slicing,
                              slice_start_epoch_ns(theirs, slice_position(theirs, entry)));
        profile_add(into, copy);
    }
    PROFILE_FOR_EACH_REQUEST_COUNT (each, from)
        if (!filter || !filter->keeps_requests ||
            filter->keeps_requests(each->labels, filter->context))
            profile_add_requests(into, symbol_copy_labels(copier, each->labels), each->count);
    conditions_add_all(&into->conditions, &from->conditions);
    symbol_copier_free(copier);
    slices_limit_entries(into);
}

const struct profile_entry *profile_entries(const struct profile *profile, size_t *count)
{
    /* The entry with no stack and no labels is in every table, but is seldom used. */
    const struct profile_entry *entries = profile->entries.records;
    size_t first = entries[0].value || entries[0].calls ? 0 : 1;
    *count = profile->entries.count - first;
    return entries + first;
}

int64_t profile_total(const struct profile *profile)
{
    return profile->total_ns;
}

bool profile_is_empty(const struct profile *profile)
{
    return !profile->total_ns && !profile->total_calls;
}

bool profile_counts_calls(const struct profile *profile)
{
    return profile->total_calls || profile->info.calls == CALLS_EXACT ||
           profile->info.calls == CALLS_AT_LEAST;
}

bool profile_has_markers(const struct profile *profile)
{
    const struct symbols *symbols = profile->symbols;
    for (uint32_t id = 1; id < symbol_sizes(symbols).functions; id++)
        if (call_marker_parse(symbol_string(symbols, symbol_function(symbols, id)->name),
                              &(struct call_marker){0}))
            return true;
    return false;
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

static const char *const call_counts_names[] = {[CALLS_NOT_ASKED] = "not_asked",
                                                [CALLS_EXACT] = "exact",
                                                [CALLS_AT_LEAST] = "at_least",
                                                [CALLS_UNKNOWN] = "unknown"};

const char *call_counts_name(enum call_counts counts)
{
    return call_counts_names[counts];
}

enum call_counts call_counts_parse(const char *name)
{
    enum call_counts counts = CALLS_NOT_ASKED;
    while (counts < CALLS_UNKNOWN && strcmp(name, call_counts_names[counts]) != 0)
        counts++;
    return counts;
}
