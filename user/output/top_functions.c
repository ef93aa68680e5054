#include "output/output.h"

#include <string.h>

#include "base/alloc.h"
#include "output/fit.h"
#include "profile/times.h"
#include "symbol/frames.h"

void output_print_time(FILE *out, const struct profile *profile, int64_t ns)
{
    fprintf(out, "%5.1f%% %9s  ", output_percent(ns, profile_total(profile)),
            output_amount(profile, ns).text);
}

static void print_table(FILE *out, const struct profile *profile,
                        const struct profile_filter *filter, bool lines, size_t rows)
{
    /* As the frames have it: "[waiting]" is blocked, and "[waiting for cpu]" ready to run. */
    static const struct {
        enum thread_state state;
        const char *title;
    } waits[] = {{THREAD_BLOCKED, "waiting"}, {THREAD_RUNNABLE, "for cpu"}};
    time_rows times = profile_times(profile, lines ? TIME_BY_LINE : TIME_BY_FUNCTION, filter);
    bool is_shown[COUNT_OF(waits)] = {0};
    ARRAY_FOR_EACH (row, times)
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            is_shown[i] |= row->self_by_state[waits[i].state] > 0;

    const char *unit = profile_is_time(&profile->info) ? "time" : profile->info.column.name;
    if (strlen(unit) > strlen("1234.5 ms"))
        unit = profile->info.column.unit;
    struct buffer name = {0};
    for (size_t line = 0; times.count && line <= MIN(rows, times.count); line++) {
        const struct time_row *row = line ? &times.items[line - 1] : NULL;
        size_t used = 2 * strlen("100.0% 1234.5 ms  ");
        buffer_clear(&name);
        if (row) {
            output_print_time(out, profile, row->self_ns);
            output_print_time(out, profile, row->total_ns);
            symbol_append_frame_name(&name, profile->symbols, row->frame, lines);
        } else {
            fprintf(out, "%6s %9s  %6s %9s  ", "self", unit, "total", unit);
        }
        for (size_t i = 0; i < COUNT_OF(waits); i++) {
            int64_t ns = row ? row->self_by_state[waits[i].state] : 0;
            if (is_shown[i])
                used += fprintf(out, "%9s  ",
                                !row ? waits[i].title
                                : ns ? output_amount(profile, ns).text
                                     : "-");
        }
        fit_print_name(out, row ? buffer_text(&name) : "function", used);
    }
    buffer_free(&name);
    ARRAY_FREE(times);
}

/* The samples whose labels of --by are the same. */
struct group {
    uint32_t id; /* of its name */
    int64_t total;
    const uint32_t *of_labels;
};

static bool is_in_group(const struct profile *profile, const struct profile_entry *entry,
                        void *context)
{
    (void)profile;
    const struct group *group = context;
    return group->of_labels[entry->labels] == group->id;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return ORDER(b->total, a->total) ?: ORDER(a->id, b->id);
}

static void print_groups(FILE *out, const struct profile *profile,
                         const struct output_options *options, size_t rows)
{
    struct intern_table names = intern_table_of_blobs();
    uint32_t *of_labels = xcalloc(symbol_sizes(profile->symbols).label_sets, sizeof(uint32_t));
    ARRAY(struct group) groups = {0};
    struct buffer name = {0};
    PROFILE_FOR_EACH (entry, profile) {
        if (!entry->value)
            continue;
        uint32_t *id = &of_labels[entry->labels];
        buffer_clear(&name);
        for (size_t i = 0; !*id && i < options->by_count; i++) {
            buffer_append_text(&name, i ? " " : "");
            output_append_label_name(&name, profile, entry->labels, options->by[i]);
        }
        *id = *id ?: intern_blob(&names, name.data, name.size);
        if (*id > groups.count)
            ARRAY_PUSH(groups, (struct group){.id = *id, .of_labels = of_labels});
        groups.items[*id - 1].total += entry->value;
    }
    ARRAY_SORT(groups, compare_groups);
    for (size_t i = 0; i < MIN(groups.count, rows); i++) {
        struct group *group = &groups.items[i];
        fprintf(out, "%s%s: %s, %.1f%%\n", i ? "\n" : "",
                (const char *)INTERNED(struct blob, names, group->id)->bytes,
                output_amount_with_unit(profile, group->total).text,
                output_percent(group->total, profile_total(profile)));
        print_table(out, profile, &(struct profile_filter){.keeps = is_in_group, .context = group},
                    options->lines, rows);
    }
    if (groups.count > rows)
        fprintf(out, "\nand %zu more\n", groups.count - rows);
    buffer_free(&name);
    ARRAY_FREE(groups);
    free(of_labels);
    intern_table_free(&names);
}

void output_top_functions(FILE *out, const struct profile *profile,
                          const struct output_options *options, size_t rows)
{
    if (options->by_count)
        print_groups(out, profile, options, rows);
    else
        print_table(out, profile, NULL, options->lines, rows);
}
