#include <string.h>

#include "base/log.h"
#include "cmd/command.h"
#include "cmd/inputs.h"
#include "cmd/outputs.h"
#include "input/collect.h"
#include "output/diff.h"
#include "output/diff_table.h"

enum {
    OPTION_ABSOLUTE = 0x4400
};

struct diff {
    struct inputs inputs;
    struct outputs outputs;
    char *before_path, *after_path;
    bool absolute;
};

static const struct argp_option options[] = {
    {"absolute", OPTION_ABSOLUTE,
     .doc = "Do not scale BEFORE to the length of AFTER: for two runs of the same work"},
    {0},
};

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
    case ARGP_KEY_ARG:
        *(state->arg_num ? &diff->after_path : &diff->before_path) = argument;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 2)
            argp_error(state, "give two profiles: BEFORE and AFTER");
        else if (!strcmp(diff->before_path, "-") && !strcmp(diff->after_path, "-"))
            argp_error(state, "only one profile can come from standard input");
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
           "graph."
           "\vEach profile is a file or folder that 'phpperf report' reads.",
    .children = children};

static int open_outputs(struct outputs *outputs, struct error *error)
{
    int result = outputs_open(outputs, "svg", error);
    for (size_t i = 0; result == 0 && i < outputs->count; i++)
        if (!outputs->items[i].format->compares)
            return FAIL(error, EINVAL, "%s cannot show a difference; use svg or html",
                        outputs->items[i].format->name);
    return result;
}

static int read_side(struct diff *diff, char *path, struct input *input, struct error *error)
{
    int result = input_collect(&path, 1, &diff->inputs.options, input, error);
    if (result == 0 && !profile_total(input->profile))
        return FAIL(error, ENODATA, "%s has no samples to compare; record while PHP is busy", path);
    return result;
}

static int match_units(struct profile **before, struct profile **after, struct error *error)
{
    if (input_check_columns(*before, *after, error) < 0 ||
        input_borrow_period(before, *after, error) < 0 ||
        input_borrow_period(after, *before, error) < 0)
        return -EINVAL;
    const struct profile_info *old = &(*before)->info, *new = &(*after)->info;
    if (profile_is_time(old) && old->mode != new->mode)
        log_warning("%s time is compared with %s time", profile_mode_name(old->mode),
                    profile_mode_name(new->mode));
    return 0;
}

static bool writes_to_stdout(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (!outputs->items[i].file.temporary)
            return true;
    return false;
}

static int compare(struct diff *diff, struct input *before, struct input *after,
                   struct error *error)
{
    int result = match_units(&before->profile, &after->profile, error);
    if (result < 0)
        return result;
    same_code_unite(&before->profile, &after->profile, &diff->inputs.options.roots);
    /* Before the filters: what they keep would otherwise be all of each profile, and equal. */
    struct output_options *chosen = &diff->outputs.options;
    chosen->diff_scale = 1;
    if (!diff->absolute)
        diff_choose_scale(before->profile, after->profile, chosen);
    if (inputs_check(&diff->inputs, chosen, before->profile, after->profile, error) < 0)
        return -EINVAL;
    inputs_filter(&diff->inputs, &before->profile);
    inputs_filter(&diff->inputs, &after->profile);
    if (!profile_total(before->profile) && !profile_total(after->profile))
        return FAIL(error, ENODATA, INPUTS_NONE_PASS);
    if (!writes_to_stdout(&diff->outputs)) {
        if (chosen->diff_basis)
            printf("The profile before is scaled by %.3g, to the same %s.\n", chosen->diff_scale,
                   chosen->diff_basis);
        else if (!diff->absolute)
            puts("Each profile covers a whole command, so they are compared as they are.");
        diff_table_print(stdout, before->profile, after->profile, chosen->diff_scale, chosen,
                         diff->inputs.rows);
        result = outfile_flush_stdout(error);
    }
    chosen->before = before->profile;
    chosen->lines |= before->names_hold_lines && after->names_hold_lines;
    return result < 0 ? result : outputs_write(&diff->outputs, after->profile, error);
}

static int run(int argc, char **argv)
{
    struct diff diff = {.outputs.any_label = true};
    argp_parse(&parser, argc, argv, 0, NULL, &diff);
    if (diff.outputs.format && !diff.outputs.count)
        outputs_add(&diff.outputs, "-");

    struct error error;
    struct input before = {0}, after = {0};
    int result = open_outputs(&diff.outputs, &error);
    if (result == 0)
        result = read_side(&diff, diff.before_path, &before, &error);
    if (result == 0)
        result = read_side(&diff, diff.after_path, &after, &error);
    if (result == 0)
        result = compare(&diff, &before, &after, &error);
    if (result < 0)
        log_error("%s", error.text);
    outputs_discard(&diff.outputs);
    ARRAY_FREE(diff.inputs.options.roots);
    profile_free(before.profile);
    profile_free(after.profile);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_diff = {"diff", "show what grew and shrank between two profiles", run};
