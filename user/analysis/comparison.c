#include "analysis/comparison.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/times.h"
#include "symbol/frames.h"

#define MAX_STACK_NAME 2048

struct comparison comparison_of(const struct profile *before, const struct profile *after)
{
    struct comparison comparison = {.before = before, .after = after};
    const struct profile_info *old = &before->info, *new = &after->info;
    if (profile_is_heap(new)) {
        /* Each is one moment, and any scale would hide a leak. */
        comparison.scale = 1;
    } else if (old->whole_runs && new->whole_runs) {
        /* A command that takes longer has become slower; it has not been watched for longer. */
        comparison.scale = (double)new->whole_runs / old->whole_runs;
        comparison.basis = BASIS_RUNS;
    } else if (old->duration_ns > 0 && new->duration_ns > 0 &&
               profile_is_time(old) == profile_is_time(new)) {
        comparison.scale = (double)new->duration_ns / (double)old->duration_ns;
        comparison.basis = BASIS_LENGTH;
    } else {
        comparison.scale = (double)profile_total(after) / (double)profile_total(before);
        comparison.basis = BASIS_TOTAL;
    }
    return comparison;
}

bool comparison_is_of_same_work(const struct comparison *comparison)
{
    return comparison->basis != BASIS_LENGTH && comparison->basis != BASIS_TOTAL;
}

static double scaled(const struct comparison *comparison, int64_t value)
{
    return round((double)value * comparison->scale);
}

struct values comparison_totals(const struct comparison *comparison)
{
    return (struct values){scaled(comparison, profile_total(comparison->before)),
                           (double)profile_total(comparison->after)};
}

double comparison_noise(const struct comparison *comparison, struct values values)
{
    return noise_of_change(noise_between(comparison->before, comparison->after, comparison->scale),
                           values.before, values.after);
}

static double size_of(struct values values)
{
    return fabs(values.after - values.before);
}

bool comparison_differs(const struct comparison *comparison, struct values values)
{
    return 2 * size_of(values) >= (double)comparison->after->info.period_ns;
}

bool comparison_is_noise(const struct comparison *comparison, struct values values)
{
    return comparison_differs(comparison, values) &&
           size_of(values) <= comparison_noise(comparison, values);
}

static void add_side(struct changes *changes, const struct comparison *comparison, bool is_before,
                     bool lines)
{
    const struct profile *profile = is_before ? comparison->before : comparison->after;
    time_rows times = profile_times(profile, lines ? TIME_BY_LINE : TIME_BY_FUNCTION, NULL);
    struct buffer name = {0};
    ARRAY_FOR_EACH (row, times) {
        buffer_clear(&name);
        symbol_append_frame_name(&name, profile->symbols, row->frame, lines);
        uint32_t id = intern_blob(&changes->names, name.data, name.size);
        if (id > changes->rows.count)
            ARRAY_PUSH(changes->rows,
                       (struct change){.name = INTERNED(struct blob, changes->names, id)->bytes});
        struct change *change = &changes->rows.items[id - 1];
        if (is_before) {
            change->self.before += scaled(comparison, row->self_ns);
            change->total.before += scaled(comparison, row->total_ns);
        } else {
            change->self.after += (double)row->self_ns;
            change->total.after += (double)row->total_ns;
        }
    }
    buffer_free(&name);
    ARRAY_FREE(times);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = ORDER(size_of(b->self), size_of(a->self));
    order = order ? order : ORDER(size_of(b->total), size_of(a->total));
    return order ? order : strcmp(a->name, b->name);
}

struct changes changes_of(const struct comparison *comparison, bool lines)
{
    struct changes changes = {.names = intern_table_of_blobs()};
    add_side(&changes, comparison, false, lines);
    add_side(&changes, comparison, true, lines);
    ARRAY_FOR_EACH (row, changes.rows) {
        struct values values = comparison_differs(comparison, row->self) ? row->self : row->total;
        if (comparison_differs(comparison, values))
            row->direction = ORDER(values.after, values.before);
    }
    ARRAY_SORT(changes.rows, compare_changes);
    return changes;
}

void changes_free(struct changes *changes)
{
    ARRAY_FREE(changes->rows);
    intern_table_free(&changes->names);
}

struct profile *comparison_group_by(const struct profile *profile, const char *key)
{
    struct profile *grouped = profile_new_for(profile);
    struct symbols *symbols = grouped->symbols;
    char *none = xasprintf("[no %s]", key);
    PROFILE_FOR_EACH (each, profile) {
        const char *name = symbol_label_value(symbols, each->labels, key) ?: none;
        struct profile_entry entry = *each;
        entry.stack =
            symbol_intern_stack(symbols, 0, symbol_intern_named_frame(symbols, name, FUNCTION_PHP));
        profile_add(grouped, entry);
    }
    free(none);
    return grouped;
}

struct profile *comparison_group_by_stack(const struct profile *profile)
{
    struct profile *grouped = profile_new_for(profile);
    struct symbols *symbols = grouped->symbols;
    frame_list frames = {0};
    struct buffer name = {0};
    PROFILE_FOR_EACH (each, profile) {
        symbol_stack_frames(symbols, each->stack, &frames);
        buffer_clear(&name);
        for (size_t i = 0; i < frames.count && name.size < MAX_STACK_NAME; i++) {
            buffer_append_text(&name, i ? ";" : "");
            symbol_append_frame_name(&name, symbols, frames.items[i], false);
        }
        struct profile_entry entry = *each;
        entry.stack = symbol_intern_stack(
            symbols, 0, symbol_intern_named_frame(symbols, buffer_text(&name), FUNCTION_PHP));
        profile_add(grouped, entry);
    }
    ARRAY_FREE(frames);
    buffer_free(&name);
    return grouped;
}
