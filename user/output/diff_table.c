#include "output/diff_table.h"

#include <math.h>
#include <string.h>

#include "output/call_tree.h"
#include "output/fit.h"
#include "profile/times.h"
#include "symbol/frames.h"

struct change {
    const char *name;
    int64_t self_ns[SIDE_COUNT], total_ns[SIDE_COUNT];
};

struct table {
    struct intern_table names;
    ARRAY(struct change) changes; /* by id in names, less 1 */
};

static int64_t scaled(int64_t ns, double scale)
{
    return llround(MIN((double)ns * scale, (double)(INT64_MAX / 2)));
}

static void add_side(struct table *table, const struct profile *profile, enum call_side side,
                     double scale, bool lines)
{
    time_rows times = profile_times(profile, lines ? TIME_BY_LINE : TIME_BY_FUNCTION, NULL);
    struct buffer name = {0};
    ARRAY_FOR_EACH (row, times) {
        buffer_clear(&name);
        symbol_append_frame_name(&name, profile->symbols, row->frame, lines);
        uint32_t id = intern_blob(&table->names, name.data, name.size);
        if (id > table->changes.count)
            ARRAY_PUSH(table->changes,
                       (struct change){.name = INTERNED(struct blob, table->names, id)->bytes});
        table->changes.items[id - 1].self_ns[side] += scaled(row->self_ns, scale);
        table->changes.items[id - 1].total_ns[side] += scaled(row->total_ns, scale);
    }
    buffer_free(&name);
    ARRAY_FREE(times);
}

static int64_t growth(const int64_t ns[SIDE_COUNT])
{
    return ns[SIDE_AFTER] - ns[SIDE_BEFORE];
}

/* A caller whose own time is as it was goes by what its callees did. */
static int64_t direction(const struct change *change, const struct profile *after)
{
    bool self_differs = profile_count(after, llabs(growth(change->self_ns)));
    int64_t ns = growth(self_differs ? change->self_ns : change->total_ns);
    return profile_count(after, llabs(ns)) ? ORDER(ns, 0) : 0;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = ORDER(llabs(growth(b->self_ns)), llabs(growth(a->self_ns)));
    order = order ? order : ORDER(llabs(growth(b->total_ns)), llabs(growth(a->total_ns)));
    return order ? order : strcmp(a->name, b->name);
}

/* Returns their width. */
static size_t print_columns(FILE *out, const struct profile *after, const int64_t ns[SIDE_COUNT])
{
    char change[1 + sizeof(struct amount_text)] = ".";
    if (profile_count(after, llabs(growth(ns))))
        snprintf(change, sizeof(change), "%c%s", growth(ns) < 0 ? '-' : '+',
                 output_amount(after, llabs(growth(ns))).text);
    return fprintf(out, "%10s %9s %9s  ", change, output_amount(after, ns[SIDE_BEFORE]).text,
                   output_amount(after, ns[SIDE_AFTER]).text);
}

static size_t print_section(FILE *out, const struct table *table, const struct profile *after,
                            int sign, size_t rows)
{
    size_t printed = 0;
    ARRAY_FOR_EACH (change, table->changes) {
        if (printed == rows || direction(change, after) != sign)
            continue;
        if (!printed++)
            fprintf(out, "\n%s\n%10s %9s %9s  %10s %9s %9s  function\n",
                    sign > 0 ? "Grew" : "Shrank", "self", "before", "after", "total", "before",
                    "after");
        size_t used = print_columns(out, after, change->self_ns);
        used += print_columns(out, after, change->total_ns);
        fit_print_name(out, change->name, used);
    }
    return printed;
}

void diff_table_print(FILE *out, const struct profile *before, const struct profile *after,
                      double scale, const struct output_options *options, size_t rows)
{
    struct table table = {.names = intern_table_of_blobs()};
    add_side(&table, after, SIDE_AFTER, 1, options->lines);
    add_side(&table, before, SIDE_BEFORE, scale, options->lines);
    ARRAY_SORT(table.changes, compare_changes);
    fprintf(out, "In all: %s before, %s after\n",
            output_amount(after, scaled(profile_total(before), scale)).text,
            output_amount(after, profile_total(after)).text);
    size_t printed = print_section(out, &table, after, 1, rows);
    if (!(printed + print_section(out, &table, after, -1, rows)))
        fputs("No function grew or shrank.\n", out);
    ARRAY_FREE(table.changes);
    intern_table_free(&table.names);
}
