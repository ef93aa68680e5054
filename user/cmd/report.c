#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/inputs.h"
#include "cmd/outputs.h"
#include "input/collect.h"
#include "output/annotate.h"
#include "output/calls_table.h"

enum {
    OPTION_ANNOTATE = 0x5200,
    OPTION_CALLS
};

struct report {
    struct inputs inputs;
    struct outputs outputs;
    char **paths;
    size_t path_count;
    const char *annotate;
    bool calls;
};

static const struct argp_option options[] = {
    {"annotate", OPTION_ANNOTATE, "FUNCTION", .doc = "Print its source with time by line"},
    {"calls", OPTION_CALLS,
     .doc = "Print the table of queries, URLs, keys and hooks of a run with --calls"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static char *standard_input[] = {"-"};
    struct report *report = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &report->inputs;
        state->child_inputs[1] = &report->outputs;
        return 0;
    case OPTION_ANNOTATE:
        report->annotate = argument;
        return 0;
    case OPTION_CALLS:
        report->calls = true;
        return 0;
    case ARGP_KEY_END:
        if (report->calls && report->annotate)
            argp_error(state, "give --calls or --annotate, not both");
        else if (report->calls && report->outputs.options.by_count && !report->outputs.count)
            argp_error(
                state,
                "--calls prints one table; instead of --by, choose with --label or --endpoint");
        return 0;
    case ARGP_KEY_ARGS:
        report->paths = state->argv + state->next;
        report->path_count = state->argc - state->next;
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (isatty(STDIN_FILENO))
            argp_error(state, "give a file to read");
        report->paths = standard_input;
        report->path_count = 1;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&inputs_argp, 0, "Reading:", 1}, {&outputs_argp, 0, "Writing:", 2}, {0}};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE...",
    .doc = "Reads, merges and converts profiles. With no -o or -f "
           "it prints a table of the top functions."
           "\vA FILE is pprof, folded stacks, a phpperf page or trace, or "
           "phpspy's output, perhaps gzipped; or a "
           "folder of pprof files; or - for standard input.",
    .children = children};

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

static int explain_emptiness(const struct report *report, bool had_samples, struct error *error)
{
    const struct input_options *chosen = &report->inputs.options;
    if (had_samples)
        return FAIL(error, ENODATA, INPUTS_NONE_PASS);
    if (chosen->since_epoch_ns || chosen->until_epoch_ns)
        return FAIL(error, ENODATA, "no sample is from that time; widen --since or --until");
    return FAIL(error, ENODATA, "%s no samples; record while PHP is busy, or with --mode wall",
                report->path_count > 1 ? "the files hold" : "the input holds");
}

/* Whether all that was asked for can show a profile that has counts of calls and no time. */
static bool shows_counts(const struct report *report)
{
    bool shows = report->calls || (report->outputs.count && !report->annotate);
    for (size_t i = 0; i < report->outputs.count; i++)
        shows &= report->outputs.items[i].format->carries_calls;
    return shows;
}

static int print_calls(const struct report *report, const struct profile *profile,
                       struct error *error)
{
    call_rows rows = calls_by_marker(profile);
    if (rows.count) {
        print_summary(profile);
        calls_table_print(stdout, profile, &rows, report->inputs.rows);
        ARRAY_FREE(rows);
        return 0;
    }
    if (report->inputs.filter.count && profile_has_markers(profile))
        return FAIL(error, ENODATA, "no call passes the filters; loosen them");
    if (profile->info.calls)
        return FAIL(error, ENODATA,
                    "the run met no call that a rule describes; record while PHP makes some, or "
                    "describe yours with --rules");
    return FAIL(error, ENODATA, "the profile names no calls; record it with --calls");
}

static int present(struct report *report, struct input *input, struct error *error)
{
    bool had_samples = !profile_is_empty(input->profile);
    if (had_samples && inputs_check(&report->inputs, &report->outputs.options, input->profile,
                                    input->profile, error) < 0)
        return -EINVAL;
    inputs_filter(&report->inputs, &input->profile);
    const struct profile *profile = input->profile;
    struct outputs *outputs = &report->outputs;
    if (profile_is_empty(profile))
        return explain_emptiness(report, had_samples, error);
    if (!profile_total(profile) && !shows_counts(report))
        return FAIL(error, ENODATA,
                    "there are counts of calls but no samples; see them with --calls, or in a "
                    "graph with --value calls");
    int result = 0;
    if (report->calls) {
        result = print_calls(report, profile, error);
    } else if (report->annotate) {
        result = annotate_functions(stdout, profile, matches, report->annotate, error);
        if (result < 0)
            error_prefix(error, "cannot annotate '%s'", report->annotate);
    } else if (!outputs->count) {
        print_summary(profile);
        output_top_functions(stdout, profile, &outputs->options, report->inputs.rows);
    }
    if (result == 0)
        result = outfile_flush_stdout(error);
    outputs->options.lines |= input->names_hold_lines;
    return result < 0 ? result : outputs_write(outputs, profile, error);
}

static int run(int argc, char **argv)
{
    struct report report = {.outputs.any_label = true};
    argp_parse(&parser, argc, argv, 0, NULL, &report);
    if (report.outputs.format && !report.outputs.count)
        outputs_add(&report.outputs, "-");

    struct error error;
    struct input input = {0};
    int result = outputs_open(&report.outputs, "folded", &error);
    report.inputs.options.slices = result == 0 && outputs_need_slices(&report.outputs);
    if (result == 0)
        result =
            input_collect(report.paths, report.path_count, &report.inputs.options, &input, &error);
    if (result == 0)
        result = present(&report, &input, &error);
    if (result < 0)
        log_error("%s", error.text);
    outputs_discard(&report.outputs);
    ARRAY_FREE(report.inputs.options.roots);
    profile_free(input.profile);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_report = {"report", "read, merge, filter and convert profiles", run};
