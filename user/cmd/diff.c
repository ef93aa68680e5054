#include <math.h>
#include <string.h>
#include <unistd.h>

#include "analysis/packages.h"
#include "base/log.h"
#include "cmd/command.h"
#include "cmd/inputs.h"
#include "cmd/outputs.h"
#include "input/collect.h"
#include "input/runs.h"
#include "output/diff_table.h"

#define EXIT_REGRESSED 2
#define EXIT_UNDECIDED 3
#define MAX_PERCENT 10000

enum {
    OPTION_ABSOLUTE = 0x4400,
    OPTION_PER,
    OPTION_FAIL_OVER,
    OPTION_DRIFT,
    OPTION_STRICT
};

struct diff {
    struct inputs inputs;
    struct outputs outputs;
    char *before_path, *after_path;
    bool absolute, per_request, has_gate, has_drift, strict;
    struct gate gate;
    double scale_of_shares; /* for the verdict, where only shares can be compared */

    struct input before, after;
    struct profile *grouped_before, *grouped_after;
    struct per_request counts;
    struct verdict verdict;
    struct diff_report report;
};

static const struct output_format own_formats[] = {
    {.name = "json", .endings = {".json"}, .compares = true, .write = diff_json_write},
    {.name = "markdown",
     .endings = {".md", ".markdown"},
     .compares = true,
     .write = diff_markdown_write},
};

static const struct argp_option options[] = {
    {"absolute", OPTION_ABSOLUTE,
     .doc = "Do not scale BEFORE to the length of AFTER: for two runs of the same work"},
    {"per", OPTION_PER, "request",
     .doc = "Compare what one request costs, and how many calls it makes"},
    {"fail-over", OPTION_FAIL_OVER, "PERCENT",
     .doc = "Exit with 2, and name what grew, if growth passes both the noise and this part of "
            "the total, such as 5%"},
    {"drift", OPTION_DRIFT, "PERCENT",
     .doc = "Put growth of everything alike down to the machine, up to this much (default 50%)"},
    {"strict", OPTION_STRICT, .doc = "Exit with 3, not 0, if --fail-over cannot decide"},
    {0},
};

static double parse_percent(struct argp_state *state, const char *option, const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    /* A bare 0.05 could mean 5%. */
    if (end == text || strcmp(end, percent == 0 && !*end ? "" : "%") != 0 ||
        !(percent >= 0 && percent <= MAX_PERCENT))
        argp_error(state, "%s takes a percentage from 0%% to %d%%, such as 5%%, not '%s'", option,
                   MAX_PERCENT, text);
    return fabs(percent) / 100;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct diff *diff = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &diff->inputs;
        state->child_inputs[1] = &diff->outputs;
        return 0;
    case OPTION_ABSOLUTE:
        diff->absolute = true;
        return 0;
    case OPTION_PER:
        if (strcmp(argument, "request") != 0)
            argp_error(state, "--per takes only 'request', not '%s'", argument);
        diff->per_request = true;
        return 0;
    case OPTION_FAIL_OVER:
        diff->gate.bound = parse_percent(state, "--fail-over", argument);
        diff->has_gate = true;
        return 0;
    case OPTION_DRIFT:
        diff->gate.drift = parse_percent(state, "--drift", argument);
        diff->has_drift = true;
        return 0;
    case OPTION_STRICT:
        diff->strict = true;
        return 0;
    case ARGP_KEY_ARG:
        *(state->arg_num ? &diff->after_path : &diff->before_path) = argument;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 2)
            argp_error(state, "give two profiles: BEFORE and AFTER");
        else if (!strcmp(diff->before_path, "-") && !strcmp(diff->after_path, "-"))
            argp_error(state, "only one profile can come from standard input");
        else if (diff->absolute && diff->per_request)
            argp_error(state, "--absolute turns off the scaling that --per asks for; give one");
        else if ((diff->has_drift || diff->strict) && !diff->has_gate)
            argp_error(state, "--drift and --strict need --fail-over");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {
    {&inputs_argp, 0, "Reading:", 1}, {&diff_outputs_argp, 0, "Writing:", 2}, {0}};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "BEFORE AFTER",
    .doc = "Prints the functions that grew and shrank. With -o it also draws a differential flame "
           "graph, or writes the tables as JSON or Markdown."
           "\vEach profile is a file or folder that 'phpperf report' reads.",
    .children = children};

static int open_outputs(struct outputs *outputs, struct error *error)
{
    int result = outputs_open(outputs, "svg", error);
    for (size_t i = 0; result == 0 && i < outputs->count; i++)
        if (!outputs->items[i].format->compares)
            return FAIL(
                error, EINVAL,
                "%s cannot show a difference; use svg or html, or for the tables json or markdown",
                outputs->items[i].format->name);
    return result;
}

#define HOW_TO_COUNT_REQUESTS                                                                      \
    "--per request needs a run of 'phpperf requests -o FILE.requests', or of 'phpperf record "     \
    "--calls -o FILE.pb.gz', with probes and with no choice of requests"

static int read_side(struct diff *diff, char *path, struct input *input, struct error *error)
{
    int result = input_collect(&path, 1, &diff->inputs.options, input, error);
    if (result < 0)
        return result;
    const struct profile *profile = input->profile;
    if (diff->per_request && (!profile->info.requests || !profile->total_requests))
        return FAIL(error, ENODATA, "%s counts no requests; " HOW_TO_COUNT_REQUESTS, path);
    /* That no call was made is a result, and fast requests can fall between samples. */
    if (!profile_total(profile) && !diff->per_request)
        return FAIL(error, ENODATA, "%s has no samples to compare; record while PHP is busy", path);
    return 0;
}

static int match_units(struct profile **before, struct profile **after, bool needs_one_mode,
                       struct error *error)
{
    if (input_check_columns(*before, *after, error) < 0 ||
        input_borrow_period(before, *after, error) < 0 ||
        input_borrow_period(after, *before, error) < 0)
        return -EINVAL;
    const struct profile_info *old = &(*before)->info, *new = &(*after)->info;
    if (!profile_is_time(old) || old->mode == new->mode)
        return 0;
    const char *from = profile_mode_name(old->mode), *to = profile_mode_name(new->mode);
    if (needs_one_mode)
        return FAIL(
            error, EINVAL,
            "--fail-over cannot judge %s time against %s time; record both with the same --mode",
            to, from);
    log_warning("%s time is compared with %s time", from, to);
    return 0;
}

static bool writes_to_stdout(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (!outputs->items[i].file.temporary)
            return true;
    return false;
}

static int compare_per_request(struct diff *diff, struct error *error)
{
    const struct profile *before = diff->before.profile, *after = diff->after.profile;
    if (!before->info.requests || !after->info.requests)
        return FAIL(error, ENODATA,
                    "a profile counts its requests only all together, so --per request cannot "
                    "filter them by a label; record with 'phpperf requests -o FILE.requests'");
    diff->report.per_request = &diff->counts;
    return per_request_compare(&diff->counts, before, after, &diff->report.comparison, error);
}

/* Leaves in the report what the graphs are drawn from. */
static int make_comparable(struct diff *diff, struct error *error)
{
    struct profile **before = &diff->before.profile, **after = &diff->after.profile;
    struct comparison *comparison = &diff->report.comparison;
    /* -F is for folded files, whose mode is only guessed from whether they have waits. */
    bool needs_one_mode = diff->has_gate && !diff->inputs.options.period_ns;
    int result = match_units(before, after, needs_one_mode, error);
    if (result < 0)
        return result;
    same_code_unite(before, after, &diff->inputs.options.roots);
    /* Before the filters: what they keep would otherwise be all of each profile, and equal. */
    *comparison = diff->absolute ? (struct comparison){.scale = 1} : comparison_of(*before, *after);
    if (diff->has_gate && comparison->basis == BASIS_TOTAL)
        diff->scale_of_shares = verdict_scale_of_shares(*before, *after);
    if (inputs_check(&diff->inputs, &diff->outputs.options, *before, *after, error) < 0)
        return -EINVAL;
    inputs_filter(&diff->inputs, before);
    inputs_filter(&diff->inputs, after);
    if (diff->inputs.filter.count && !profile_total(*before) && !profile_total(*after))
        return FAIL(error, ENODATA, INPUTS_NONE_PASS);
    comparison->before = *before;
    comparison->after = *after;
    return diff->per_request ? compare_per_request(diff, error) : 0;
}

static struct profile *group_by_package(const struct profile *profile)
{
    struct profile *labelled = packages_label(profile);
    struct profile *grouped = comparison_group_by(labelled, PACKAGE_KEY);
    profile_free(labelled);
    return grouped;
}

static void add_run(void *totals, const struct profile *run)
{
    ARRAY_PUSH(*(run_totals *)totals, verdict_counted_total(run));
}

/* Several runs on each side show how much the machine varies, which is otherwise only assumed. */
static int measure_runs(struct diff *diff, struct error *error)
{
    const struct profile_info *old = &diff->before.profile->info, *new = &diff->after.profile->info;
    if (diff->report.comparison.basis != BASIS_RUNS || diff->inputs.filter.count ||
        MIN(old->whole_runs, new->whole_runs) < NOISE_LEAST_RUNS || !profile_is_time(new))
        return 0;
    const struct input_options *chosen = &diff->inputs.options;
    run_totals before = {0}, after = {0};
    int result = input_visit_runs(diff->before_path, chosen, add_run, &before, error);
    if (result == 0)
        result = input_visit_runs(diff->after_path, chosen, add_run, &after, error);
    if (before.count == old->whole_runs && after.count == new->whole_runs)
        diff->gate.run_noise =
            noise_among_runs(&before, &after, (double)MAX(old->period_ns, new->period_ns));
    ARRAY_FREE(before);
    ARRAY_FREE(after);
    return result;
}

static int fill_report(struct diff *diff, struct error *error)
{
    struct diff_report *report = &diff->report;
    struct comparison *comparison = &report->comparison;
    struct comparison of_functions = *comparison;
    report->rows = diff->inputs.rows;
    report->json_rows = diff->inputs.has_rows ? diff->inputs.rows : SIZE_MAX;
    report->is_by_package = output_is_by(&diff->outputs.options, PACKAGE_KEY);
    if (report->is_by_package) {
        comparison->before = diff->grouped_before = group_by_package(comparison->before);
        comparison->after = diff->grouped_after = group_by_package(comparison->after);
    }
    /* "[elements]" or "->name" says little without what leads to it. */
    report->is_by_path = !report->is_by_package && profile_is_heap(&comparison->after->info);
    if (report->is_by_path) {
        comparison->before = diff->grouped_before = comparison_group_by_stack(comparison->before);
        comparison->after = diff->grouped_after = comparison_group_by_stack(comparison->after);
    }
    report->changes = changes_of(comparison, diff->outputs.options.lines);
    if (!diff->has_gate)
        return 0;
    int result = measure_runs(diff, error);
    struct comparison of_rows = *comparison;
    if (comparison->basis == BASIS_TOTAL)
        of_functions.scale = of_rows.scale = diff->scale_of_shares;
    /* A few packages, of which one may be nearly all, cannot show the machine's speed. */
    diff->verdict = verdict_of(&of_functions, diff->gate);
    if (report->is_by_package)
        verdict_name_groups(&diff->verdict, &of_rows);
    report->verdict = &diff->verdict;
    return result;
}

/* Whoever sends the tables to a file still learns why a job failed, or why it could not. */
static void log_verdict(const struct diff_report *report, size_t lines)
{
    struct buffer text = {0};
    diff_describe_verdict(&text, report, buffer_append_text, "  ");
    enum log_level level =
        verdict_is_undecided(report->verdict) ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTE;
    for (char *rest = text.data; *rest && lines--; level = LOG_LEVEL_NOTE)
        log_message(level, "%s", strsep(&rest, "\n"));
    buffer_free(&text);
}

static int compare(struct diff *diff, struct error *error)
{
    int result = make_comparable(diff, error);
    struct comparison drawn = diff->report.comparison;
    if (result == 0)
        result = fill_report(diff, error);
    if (result < 0)
        return result;
    bool prints_table = !writes_to_stdout(&diff->outputs);
    if (prints_table) {
        diff_table_print(stdout, &diff->report);
        result = outfile_flush_stdout(error);
    }
    if (diff->has_gate && diff->verdict.outcome != OUTCOME_PASSED &&
        !(prints_table && isatty(STDOUT_FILENO)))
        log_verdict(&diff->report, prints_table ? 1 : SIZE_MAX);
    struct output_options *chosen = &diff->outputs.options;
    chosen->before = drawn.before;
    chosen->diff_scale = drawn.scale;
    chosen->diff_basis = diff_basis_name(&drawn);
    chosen->context = &diff->report;
    chosen->lines |= diff->before.names_hold_lines && diff->after.names_hold_lines;
    return result < 0 ? result : outputs_write(&diff->outputs, drawn.after, error);
}

static void release(struct diff *diff)
{
    outputs_discard(&diff->outputs);
    ARRAY_FREE(diff->inputs.options.roots);
    ARRAY_FREE(diff->verdict.causes);
    changes_free(&diff->report.changes);
    per_request_free(&diff->counts);
    profile_free(diff->grouped_before);
    profile_free(diff->grouped_after);
    profile_free(diff->before.profile);
    profile_free(diff->after.profile);
}

static int run(int argc, char **argv)
{
    struct diff diff = {.outputs = {.any_label = true,
                                    .own_formats = own_formats,
                                    .own_format_count = COUNT_OF(own_formats)},
                        .gate.drift = DEFAULT_DRIFT};
    argp_parse(&parser, argc, argv, 0, NULL, &diff);
    if (diff.outputs.format && !diff.outputs.count)
        outputs_add(&diff.outputs, "-");
    diff.inputs.options.slices = diff.has_gate;
    diff.inputs.options.whole_requests = diff.per_request;

    struct error error;
    int result = open_outputs(&diff.outputs, &error);
    if (result == 0)
        result = read_side(&diff, diff.before_path, &diff.before, &error);
    if (result == 0)
        result = read_side(&diff, diff.after_path, &diff.after, &error);
    if (result == 0)
        result = compare(&diff, &error);
    if (result < 0)
        log_error("%s", error.text);
    release(&diff);
    if (result < 0)
        return EXIT_FAILURE;
    if (diff.verdict.outcome == OUTCOME_REGRESSED)
        return EXIT_REGRESSED;
    return diff.strict && verdict_is_undecided(&diff.verdict) ? EXIT_UNDECIDED : EXIT_SUCCESS;
}

const struct command command_diff = {"diff", "show what grew and shrank between two profiles", run};
