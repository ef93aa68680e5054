#include <unistd.h>

#include "base/log.h"
#include "cmd/command.h"
#include "cmd/report_tables.h"
#include "input/collect.h"

struct report {
    struct inputs inputs;
    struct outputs outputs;
    struct report_tables tables;
    char **paths;
    size_t path_count;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static char *standard_input[] = {"-"};
    (void)argument;
    struct report *report = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &report->inputs;
        state->child_inputs[1] = &report->outputs;
        state->child_inputs[2] = &report->tables;
        return 0;
    case ARGP_KEY_END:
        report_tables_check_options(&report->tables, &report->outputs, state);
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

static const struct argp_child children[] = {{&inputs_argp, 0, "Reading:", 1},
                                             {&outputs_argp, 0, "Writing:", 3},
                                             {&report_tables_argp, 0, "Tables:", 2},
                                             {0}};

static const struct argp parser = {
    .parser = parse_option,
    .args_doc = "FILE...",
    .doc = "Reads, merges and converts profiles. With no -o or -f "
           "it prints a table of the top functions, or with --by package of packages."
           "\vA FILE is pprof, folded stacks, a phpperf page or trace, or "
           "phpspy's output, perhaps gzipped; or a "
           "folder of pprof files; or - for standard input.",
    .children = children};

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
    const struct report_tables *tables = &report->tables;
    bool shows = tables->calls || (report->outputs.count && !report_tables_are_asked(tables));
    for (size_t i = 0; i < report->outputs.count; i++) {
        const struct output_format *format = report->outputs.items[i].format;
        shows &= format == &report_json_format ? tables->calls : format->carries_calls;
    }
    return shows;
}

static int present(struct report *report, struct input *input, struct error *error)
{
    bool had_samples = !profile_is_empty(input->profile);
    if (had_samples &&
        report_tables_check(&report->tables, &report->outputs, input->profile, error) < 0)
        return -EINVAL;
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
    json_t *document = NULL;
    int result =
        report_tables_show(&report->tables, &report->inputs, outputs, profile, &document, error);
    outputs->options.lines |= input->names_hold_lines;
    outputs->options.context = document;
    if (result == 0)
        result = outputs_write(outputs, profile, error);
    json_decref(document);
    return result;
}

static int run(int argc, char **argv)
{
    struct report report = {
        .outputs = {.any_label = true, .own_formats = &report_json_format, .own_format_count = 1}};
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
