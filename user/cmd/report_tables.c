#include "cmd/report_tables.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/packages.h"
#include "base/text.h"
#include "output/annotate.h"
#include "output/calls_table.h"
#include "output/findings.h"
#include "output/table_json.h"
#include "output/table_text.h"

#define JSON_DIGITS 9

enum {
    OPTION_ANNOTATE = 0x5200,
    OPTION_CALLS,
    OPTION_CALLERS,
    OPTION_TABLE,
    OPTION_SORT
};

static const struct argp_option options[] = {
    {"table", OPTION_TABLE, "KEY",
     .doc = "Print a row for each function (the default), package, file, endpoint or other label"},
    {"sort", OPTION_SORT, "self|total", .doc = "Order those rows by this time (default self)"},
    {"callers", OPTION_CALLERS, "FUNCTION", .doc = "Print its callers and callees, with shares"},
    {"annotate", OPTION_ANNOTATE, "FUNCTION", .doc = "Print its source with time by line"},
    {"calls", OPTION_CALLS,
     .doc = "Print the table of queries, URLs, keys and hooks of a run with --calls"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct report_tables *tables = state->input;
    switch (key) {
    case OPTION_TABLE:
        if (!*argument || !text_is_clean(argument, strlen(argument)))
            argp_error(state, "--table takes function, package, file, endpoint or another label");
        tables->key = argument;
        return 0;
    case OPTION_SORT:
        if (strcmp(argument, "self") != 0 && strcmp(argument, "total") != 0)
            argp_error(state, "--sort takes self or total, not '%s'", argument);
        tables->sort = argument;
        return 0;
    case OPTION_CALLERS:
        tables->callers = argument;
        return 0;
    case OPTION_ANNOTATE:
        tables->annotate = argument;
        return 0;
    case OPTION_CALLS:
        tables->calls = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp report_tables_argp = {.options = options, .parser = parse_option};

static void write_json(FILE *out, const struct profile *profile,
                       const struct output_options *chosen)
{
    (void)profile;
    json_dumpf(chosen->context, out, JSON_INDENT(1) | JSON_REAL_PRECISION(JSON_DIGITS));
    fputc('\n', out);
}

/* It has no ending, as .json is speedscope's. */
const struct output_format report_json_format = {.name = "json", .write = write_json};

static bool takes_stdout(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (!strcmp(outputs->items[i].path, "-"))
            return true;
    return outputs->format && !outputs->count;
}

void report_tables_check_options(const struct report_tables *tables, const struct outputs *outputs,
                                 struct argp_state *state)
{
    const char *given[4];
    size_t count = 0;
    if (tables->calls)
        given[count++] = "--calls";
    if (tables->annotate)
        given[count++] = "--annotate";
    if (tables->callers)
        given[count++] = "--callers";
    if (tables->key || tables->sort)
        given[count++] = tables->key ? "--table" : "--sort";
    bool is_json = outputs->format == &report_json_format;
    bool has_graph = outputs->count > (size_t)is_json;
    if (count > 1)
        argp_error(state, "give %s or %s, not both", given[0], given[1]);
    else if (tables->annotate && is_json)
        argp_error(state, "--annotate prints only text; for time by line, give --lines -f json");
    else if ((tables->calls || tables->callers) && outputs->options.by_count && !has_graph)
        argp_error(state, "%s prints one table; instead of --by, choose with --label or --endpoint",
                   given[0]);
    else if ((tables->callers || tables->key || tables->sort) && !is_json && takes_stdout(outputs))
        argp_error(state, "%s prints a table; give -f json, or send other formats to -o FILE",
                   given[0]);
}

static size_t count_json_outputs(const struct outputs *outputs)
{
    size_t count = 0;
    for (size_t i = 0; i < outputs->count; i++)
        count += outputs->items[i].format == &report_json_format;
    return count;
}

int report_tables_check(struct report_tables *tables, struct outputs *outputs,
                        const struct profile *profile, struct error *error)
{
    if (!tables->key && output_is_by(&outputs->options, FILE_KEY) &&
        count_json_outputs(outputs) == outputs->count && !inputs_have_label(profile, FILE_KEY)) {
        output_drop_by(&outputs->options, FILE_KEY);
        tables->key = FILE_KEY;
    }
    const char *key = tables->key;
    if (!key || !strcmp(key, FUNCTION_KEY) ||
        (!strcmp(key, PATH_KEY) && profile_is_heap(&profile->info)))
        return 0;
    bool is_of_packages = !strcmp(key, PACKAGE_KEY) && !packages_are_foreign(profile);
    if (is_of_packages || !strcmp(key, FILE_KEY))
        return packages_can_be_told(profile->symbols)
                   ? 0
                   : FAIL(error, ENODATA, "a table by %s " INPUTS_NEEDS_FILES, key);
    if (inputs_have_label(profile, key))
        return 0;
    struct choices labels = inputs_label_choices(profile, profile);
    return FAIL(error, ENODATA,
                "--table: no sample has the label '%s'; choose from function, package, file%s%s",
                key, *labels.text ? ", " : "", labels.text);
}

bool report_tables_are_asked(const struct report_tables *tables)
{
    return tables->key || tables->sort || tables->callers || tables->annotate || tables->calls;
}

struct showing {
    const struct report_tables *tables;
    const struct inputs *inputs;
    const struct profile *profile;
    struct output_options options;
    size_t rows;
    json_t **document; /* NULL: print */
};

static bool matches(const char *name, const void *pattern)
{
    return filter_matches(pattern, name);
}

static void print_summary(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    int64_t total_ns = profile_total(profile);
    if (profile_is_time(info) && !profile_is_time_of_mode(info))
        printf("%s of %s", duration_format(total_ns).text, info->column.name);
    else if (profile_is_time(info))
        printf("%" PRId64 " sample%s, %s of %s time", profile_count(profile, total_ns),
               text_plural(profile_count(profile, total_ns)), duration_format(total_ns).text,
               profile_mode_name(info->mode));
    else
        fputs(output_amount_with_unit(profile, total_ns).text, stdout);
    if (info->duration_ns)
        printf(" in %s", duration_format(info->duration_ns).text);
    if (info->title)
        printf(": %s", symbol_string(profile->symbols, info->title));
    fputs("\n\n", stdout);
}

static int explain_no_calls(const struct showing *showing, struct error *error)
{
    if (showing->inputs->filter.count && profile_has_markers(showing->profile))
        return FAIL(error, ENODATA, "no call passes the filters; loosen them");
    if (showing->profile->info.calls)
        return FAIL(error, ENODATA,
                    "the run met no call that a rule describes; record while PHP makes some, or "
                    "describe yours with --rules");
    return FAIL(error, ENODATA, "the profile names no calls; record it with --calls");
}

static int show_calls(const struct showing *showing, struct error *error)
{
    call_rows rows = calls_by_marker(showing->profile);
    if (!rows.count)
        return explain_no_calls(showing, error);
    if (showing->document) {
        *showing->document = calls_json(showing->profile, &rows, showing->rows);
    } else {
        print_summary(showing->profile);
        calls_table_print(stdout, showing->profile, &rows, showing->rows);
    }
    ARRAY_FREE(rows);
    return 0;
}

static int show_callers(const struct showing *showing, struct error *error)
{
    const char *pattern = showing->tables->callers;
    struct neighbour_query query = {matches, pattern, showing->options.lines, showing->rows};
    struct neighbourhoods found = neighbourhoods_of(showing->profile, &query);
    if (!found.first.count)
        return FAIL(error, ENOENT,
                    "--callers: no function named '%s' has samples; give a whole name from the "
                    "table that 'phpperf report' prints, in which * stands for anything",
                    pattern);
    if (showing->document) {
        *showing->document = neighbourhoods_json(showing->profile, &found);
    } else {
        print_summary(showing->profile);
        neighbourhoods_print(stdout, showing->profile, &found);
    }
    neighbourhoods_free(&found);
    return 0;
}

static void show_rows(const struct showing *showing)
{
    const struct report_tables *tables = showing->tables;
    struct output_options chosen = showing->options;
    struct ranking_query query = {.key = tables->key, .by = chosen.by, .lines = chosen.lines};
    if (tables->key)
        output_drop_by(&chosen, tables->key);
    else
        query = ranking_usual_query(showing->profile, &chosen, showing->rows);
    query.by_count = chosen.by_count;
    query.limit = showing->rows;
    query.sorts_by_total = tables->sort && !strcmp(tables->sort, "total");
    struct ranking ranking = ranking_of(showing->profile, &query);
    if (showing->document) {
        *showing->document = ranking_json(showing->profile, &ranking);
    } else {
        print_summary(showing->profile);
        ranking_print(stdout, showing->profile, &ranking);
    }
    ranking_free(&ranking);
}

static int show_source(const char *pattern, const struct profile *profile, struct error *error)
{
    int result = annotate_functions(stdout, profile, matches, pattern, error);
    if (result < 0)
        error_prefix(error, "cannot annotate '%s'", pattern);
    return result < 0 ? result : outfile_flush_stdout(error);
}

int report_tables_show(const struct report_tables *tables, const struct inputs *inputs,
                       const struct outputs *outputs, const struct profile *profile,
                       json_t **document, struct error *error)
{
    bool is_json = count_json_outputs(outputs) > 0;
    if (tables->annotate)
        return show_source(tables->annotate, profile, error);
    if (outputs->count && !is_json && !report_tables_are_asked(tables))
        return 0;
    struct showing showing = {.tables = tables,
                              .inputs = inputs,
                              .profile = profile,
                              .options = outputs->options,
                              .rows = is_json && !inputs->has_rows ? SIZE_MAX : inputs->rows,
                              .document = is_json ? document : NULL};
    int result = 0;
    if (tables->calls)
        result = show_calls(&showing, error);
    else if (tables->callers)
        result = show_callers(&showing, error);
    else
        show_rows(&showing);
    if (result < 0 || (result = outfile_flush_stdout(error)) < 0)
        return result;
    if (outputs->options.lines && !is_json && !tables->calls)
        annotate_explain_traces(profile);
    finding_list findings = findings_of(profile, NULL);
    if (is_json)
        json_object_set_new(*document, "findings", findings_json(&findings));
    else
        findings_print(stderr, &findings);
    findings_free(&findings);
    return 0;
}
