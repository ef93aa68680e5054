#include "output/table_text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/packages.h"
#include "output/fit.h"

/* As the frames have it: "[waiting]" is blocked, and "[waiting for cpu]" ready to run. */
static const struct {
    enum thread_state state;
    const char *title;
} waits[] = {{THREAD_BLOCKED, "waiting"}, {THREAD_RUNNABLE, "for cpu"}};

#define TIME_WIDTH strlen("100.0% 1234.5 ms  ")

void output_print_time(FILE *out, const struct profile *profile, int64_t ns)
{
    fprintf(out, "%5.1f%% %9s  ", output_percent(ns, profile_total(profile)),
            output_amount(profile, ns).text);
}

static void print_time_title(FILE *out, const struct profile *profile, const char *title)
{
    const char *unit = profile_is_time(&profile->info) ? "time" : profile->info.column.name;
    fprintf(out, "%6s %9s  ", title,
            strlen(unit) > strlen("1234.5 ms") ? profile->info.column.unit : unit);
}

static void print_left_out(FILE *out, const char *before, size_t count)
{
    if (count)
        fprintf(out, "%sand %zu more\n", before, count);
}

struct columns {
    bool total, waits[COUNT_OF(waits)], calls, requests, per_request;
};

static struct columns choose_columns(const struct profile *profile, const struct ranking *ranking,
                                     const struct ranking_part *part)
{
    struct columns columns = {.total = !ranking->is_of_label && !ranking->is_of_paths};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        columns.waits[i] = part->has_state[waits[i].state];
    if (!strcmp(ranking->query.key, FUNCTION_KEY))
        return columns;
    columns.calls = profile->total_calls && !profile_is_calls(&profile->info) &&
                    profile->info.calls != CALLS_UNKNOWN;
    ARRAY_FOR_EACH (row, part->rows)
        columns.per_request |= row->requests > 0;
    columns.requests = columns.per_request && ranking->is_of_label;
    return columns;
}

static void print_titles(FILE *out, const struct profile *profile, const struct columns *columns,
                         const char *key)
{
    if (columns->total)
        print_time_title(out, profile, "self");
    print_time_title(out, profile, "total");
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (columns->waits[i])
            fprintf(out, "%9s  ", waits[i].title);
    fprintf(out, "%s%s%s%s\n", columns->calls ? "    calls  " : "",
            columns->requests ? " requests  " : "", columns->per_request ? "a request  " : "", key);
}

static struct amount_text count_text(int64_t count, const char *mark)
{
    struct amount_text amount = {"-"};
    if (count)
        snprintf(amount.text, sizeof(amount.text), "%" PRId64 "%s", count, mark);
    return amount;
}

static struct amount_text mean_text(const struct profile *profile, int64_t ns, int64_t requests)
{
    struct amount_text amount = {"-"};
    if (ns && requests && (profile_is_time(&profile->info) || profile_is_bytes(&profile->info)))
        amount = output_amount(profile, ns / requests);
    else if (ns && requests)
        snprintf(amount.text, sizeof(amount.text), "%.2f",
                 (double)profile_count(profile, ns) / (double)requests);
    return amount;
}

static void print_row(FILE *out, const struct profile *profile, const struct columns *columns,
                      const struct ranking_row *row, const char *key)
{
    const struct time_row *time = &row->time;
    size_t used = (1 + columns->total) * TIME_WIDTH;
    output_print_time(out, profile, time->self_ns);
    if (columns->total)
        output_print_time(out, profile, time->total_ns);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        int64_t ns = time->self_by_state[waits[i].state];
        if (columns->waits[i])
            used += fprintf(out, "%9s  ", ns ? output_amount(profile, ns).text : "-");
    }
    const char *mark = profile->info.calls == CALLS_EXACT ? "" : "+";
    if (columns->calls)
        used += fprintf(out, "%9s  ", count_text(time->calls, mark).text);
    if (columns->requests)
        used += fprintf(out, "%9s  ", count_text(row->requests, "").text);
    if (columns->per_request)
        used += fprintf(out, "%9s  ", mean_text(profile, time->self_ns, row->requests).text);
    if (row->name)
        fit_print_name(out, row->name, used);
    else
        fprintf(out, "[no %s]\n", key);
}

static void print_part_title(FILE *out, const struct profile *profile,
                             const struct ranking_query *query, const struct ranking_part *part)
{
    struct buffer name = {0};
    for (size_t i = 0; i < query->by_count; i++) {
        buffer_append_text(&name, i ? " " : "");
        output_append_label_name(&name, profile, part->labels, query->by[i]);
    }
    fprintf(out, "%s: %s, %.1f%%\n", name.data,
            output_amount_with_unit(profile, part->total_ns).text,
            output_percent(part->total_ns, profile_total(profile)));
    buffer_free(&name);
}

void ranking_print(FILE *out, const struct profile *profile, const struct ranking *ranking)
{
    const struct ranking_query *query = &ranking->query;
    ARRAY_FOR_EACH (part, ranking->parts) {
        fputs(part > ranking->parts.items ? "\n" : "", out);
        if (query->by_count)
            print_part_title(out, profile, query, part);
        struct columns columns = choose_columns(profile, ranking, part);
        print_titles(out, profile, &columns, query->key);
        ARRAY_FOR_EACH (row, part->rows)
            print_row(out, profile, &columns, row, query->key);
        /* There are always more functions, but a reader takes the other lists for whole. */
        if (strcmp(query->key, FUNCTION_KEY) != 0)
            print_left_out(out, "", part->rows_left_out);
    }
    print_left_out(out, "\n", ranking->parts_left_out);
}

struct ranking_query ranking_usual_query(const struct profile *profile,
                                         struct output_options *options, size_t rows)
{
    bool is_of_packages = output_is_by(options, PACKAGE_KEY) && !packages_are_foreign(profile);
    if (is_of_packages)
        output_drop_by(options, PACKAGE_KEY);
    const char *key = profile_is_heap(&profile->info) ? PATH_KEY : FUNCTION_KEY;
    return (struct ranking_query){.key = is_of_packages ? PACKAGE_KEY : key,
                                  .by = options->by,
                                  .by_count = options->by_count,
                                  .lines = options->lines,
                                  .limit = rows};
}

void output_top_functions(FILE *out, const struct profile *profile,
                          const struct output_options *options, size_t rows)
{
    struct output_options chosen = *options;
    struct ranking_query query = ranking_usual_query(profile, &chosen, rows);
    struct ranking ranking = ranking_of(profile, &query);
    ranking_print(out, profile, &ranking);
    ranking_free(&ranking);
}

static void print_neighbour(FILE *out, const struct profile *profile, const char *name, int64_t ns,
                            int64_t whole_ns)
{
    size_t used = fprintf(out, "%5.1f%%  ", output_percent(ns, whole_ns));
    output_print_time(out, profile, ns);
    fit_print_name(out, name, used + TIME_WIDTH);
}

static void print_neighbours(FILE *out, const struct profile *profile, const char *title,
                             const struct neighbour_list *list, int64_t whole_ns)
{
    if (!list->first.count)
        return;
    fprintf(out, "\n%6s  ", "of it");
    print_time_title(out, profile, "of all");
    fprintf(out, "%s\n", title);
    ARRAY_FOR_EACH (neighbour, list->first)
        print_neighbour(out, profile, neighbour->name, neighbour->ns, whole_ns);
    print_left_out(out, "", list->left_out);
}

void neighbourhoods_print(FILE *out, const struct profile *profile,
                          const struct neighbourhoods *found)
{
    int64_t all_ns = profile_total(profile);
    ARRAY_FOR_EACH (each, found->first) {
        const struct time_row *time = &each->time;
        fputs(each > found->first.items ? "\n\n" : "", out);
        fit_print_name(out, each->name, 0);
        fprintf(out, "total %s, %.1f%%; ", output_amount_with_unit(profile, time->total_ns).text,
                output_percent(time->total_ns, all_ns));
        fprintf(out, "self %s, %.1f%%", output_amount_with_unit(profile, time->self_ns).text,
                output_percent(time->self_ns, all_ns));
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            if (time->self_by_state[waits[i].state])
                fprintf(out, ", %s %s",
                        output_amount(profile, time->self_by_state[waits[i].state]).text,
                        waits[i].state == THREAD_BLOCKED ? "waiting" : "waiting for cpu");
        fputc('\n', out);
        print_neighbours(out, profile, "caller", &each->callers, time->total_ns);
        print_neighbours(out, profile, "callee", &each->callees, time->total_ns);
        if (each->callers.overlaps || each->callees.overlaps)
            fputs("\nIt is recursive, so a stack may count in several rows, once in each.\n", out);
    }
    print_left_out(out, "\n", found->left_out);
}
