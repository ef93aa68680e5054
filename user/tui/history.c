#include "tui/history.h"

#include "profile/profile.h"

#define SLICES_OF_WINDOW 10

static int64_t duration_of(const struct profile *profile)
{
    return profile->info.duration_ns;
}

/* The table shows no counts, so their stacks would only fill the slices. */
static bool has_time(const struct profile *profile, const struct profile_entry *entry,
                     void *context)
{
    (void)profile;
    (void)context;
    return entry->value;
}

static void append(struct profile **into, const struct profile *from, int64_t duration_ns)
{
    if (!*into) {
        /* In a store of its own, which goes with it. */
        *into = profile_new(from->info.mode, from->info.period_ns);
        (*into)->info.column = from->info.column;
        (*into)->info.title =
            symbol_intern_text((*into)->symbols, symbol_string(from->symbols, from->info.title));
    }
    profile_merge(*into, from, &(struct profile_filter){.keeps = has_time});
    (*into)->info.duration_ns += duration_ns;
}

static bool is_full(const struct history *history, const struct profile *slice)
{
    size_t entries;
    profile_entries(slice, &entries);
    return duration_of(slice) >= history->window_ns / SLICES_OF_WINDOW ||
           entries + symbol_sizes(slice->symbols).stacks > HISTORY_SLICE_SIZE;
}

/* A profile cannot forget, so the sum is made anew; slices make that rare. */
static void drop_old_slices(struct history *history, int64_t longest_ns)
{
    size_t dropped = 0;
    for (int64_t span = duration_of(history->sum);
         history->slice_count - dropped > 1 &&
         (span > longest_ns || history->slice_count - dropped > HISTORY_SLICES);) {
        span -= duration_of(history->slices[dropped]);
        profile_free(history->slices[dropped++]);
    }
    if (!dropped)
        return;
    history->slice_count -= dropped;
    profile_free(history->sum);
    history->sum = NULL;
    for (size_t i = 0; i < history->slice_count; i++) {
        history->slices[i] = history->slices[i + dropped];
        append(&history->sum, history->slices[i], duration_of(history->slices[i]));
    }
}

void history_add(struct history *history, const struct profile *latest, int64_t duration_ns)
{
    if (!history->slice_count || is_full(history, history->slices[history->slice_count - 1]))
        history->slices[history->slice_count++] = NULL;
    append(&history->slices[history->slice_count - 1], latest, duration_ns);
    append(&history->sum, latest, duration_ns);
    /* The slack keeps a timer that is a little late from costing a slice. */
    drop_old_slices(history, history->window_ns + duration_ns / 2);
}

void history_clear(struct history *history)
{
    for (size_t i = 0; i < history->slice_count; i++)
        profile_free(history->slices[i]);
    profile_free(history->sum);
    *history = (struct history){.window_ns = history->window_ns};
}
