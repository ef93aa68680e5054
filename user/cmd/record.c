#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cmd/command.h"
#include "cmd/inputs.h"
#include "cmd/options.h"
#include "cmd/outputs.h"
#include "cmd/sampling.h"
#include "output/calls_table.h"
#include "output/findings.h"
#include "sink/profile.h"

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define TOP_ROWS 15

struct record {
    struct sampling sampling;
    struct outputs outputs;
    char default_path[64];
};

enum {
    OPTION_MAX_VALUES = 0x100
};

static const struct argp_option option_table[] = {
    {"max-values", OPTION_MAX_VALUES, "N",
     .doc = "Put further values of a --by variable together (default 200)"},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct record *record = state->input;
    const struct output_options *chosen = &record->outputs.options;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &record->sampling;
        state->child_inputs[1] = &record->outputs;
        record->outputs.reads_variables = true;
    } else if (key == OPTION_MAX_VALUES) {
        record->sampling.options.variables.max_values =
            parse_number(state, "--max-values", text, 1, MOST_VALUES);
    } else if (key == ARGP_KEY_END) {
        for (size_t i = 0; i < chosen->by_count; i++)
            if (label_is_variable(chosen->by[i]))
                sampling_add_variable(&record->sampling, "--by", chosen->by[i], state);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp record_argp = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "-p PID\n--all\n-- COMMAND...",
    .doc = "Samples PHP and writes a profile: with no -o, an HTML flame graph in this folder.",
    .children = (const struct argp_child[]){{.argp = &sampling_argp}, {.argp = &outputs_argp}, {0}},
};

static void add_default_output(struct record *record)
{
    const struct output_format *format = record->outputs.format;
    char stem[32];
    struct tm local;
    strftime(stem, sizeof(stem), "phpperf-%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &local));
    const char *ending = format ? format->endings[0] : ".html";
    snprintf(record->default_path, sizeof(record->default_path), "%s%s", stem, ending);
    for (int copy = 2; access(record->default_path, F_OK) == 0; copy++)
        snprintf(record->default_path, sizeof(record->default_path), "%s-%d%s", stem, copy, ending);
    outputs_add(&record->outputs, record->default_path);
}

static void show_progress(struct session *session, int64_t duration_ns)
{
    struct tally tally = session_summary(session).tally;
    char total[32] = "", line[128];
    if (duration_ns)
        snprintf(total, sizeof(total), " of %s", duration_format(duration_ns).text);
    snprintf(line, sizeof(line),
             "recording: %s%s, %" PRIu64 " samples, %" PRIu64 " lost (Ctrl-C stops)",
             duration_format(tally.duration_ns).text, total,
             tally.counts[TALLY_KEPT] + tally.counts[TALLY_WAITS], tally_lost(&tally));
    log_progress(line);
}

static void sample_to_the_end(struct sampling *sampling, struct session *session)
{
    int64_t next_progress =
        isatty(STDERR_FILENO) ? clock_now_ns() + PROGRESS_INTERVAL_NS : INT64_MAX;
    while (sampling_run(sampling, session, next_progress) != SESSION_ENDED) {
        if (clock_now_ns() >= next_progress) {
            show_progress(session, sampling->options.duration_ns);
            next_progress = clock_now_ns() + PROGRESS_INTERVAL_NS;
        }
    }
    log_progress("");
}

static void print_tables(const struct profile *profile, const struct output_options *options)
{
    if (profile_total(profile))
        output_top_functions(stderr, profile, options, TOP_ROWS);
    call_rows rows = profile->info.calls ? calls_by_marker(profile) : (call_rows){0};
    if (rows.count) {
        fputs(profile_total(profile) ? "\n" : "", stderr);
        calls_table_print(stderr, profile, &rows, TOP_ROWS);
    }
    ARRAY_FREE(rows);
}

static void warn_of_absent_variables(const struct profile *profile,
                                     const struct output_options *options)
{
    for (size_t i = 0; i < options->by_count && profile_total(profile); i++)
        if (label_is_variable(options->by[i]) && !inputs_have_label(profile, options->by[i]))
            log_warning("--by: %s had no value in any sample; 'phpperf trace --var' says why",
                        options->by[i]);
}

static int run(int argc, char **argv)
{
    static struct record record = {.sampling.has_memory_mode = true};
    struct session_options *options = &record.sampling.options;
    struct outputs *outputs = &record.outputs;
    sampling_parse(&record_argp, argc, argv, &record, &record.sampling);
    if (!outputs->count)
        add_default_output(&record);
    struct error error;
    if (outputs_open(outputs, "folded", &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    options->lines = outputs_need_lines(outputs) || options->calls.rules || options->limits;
    options->labels = outputs_labels(outputs) | GROUP_LABELS;
    for (size_t i = 0; i < outputs->options.by_count; i++)
        options->by_endpoint |= label_by_key(outputs->options.by[i]) == LABEL_ENDPOINT;
    options->conditions = true;
    struct session *session = sampling_start(&record.sampling);
    if (!session) {
        outputs_discard(outputs);
        return EXIT_FAILURE;
    }
    struct profile_sink sink;
    profile_sink_connect(&sink, session);
    if (outputs_need_slices(outputs))
        profile_sink_slice(&sink);
    sample_to_the_end(&record.sampling, session);
    struct profile *profile = profile_sink_cut(&sink);
    session_count_requests(session, profile);
    session_conditions(session, &profile->conditions);
    profile_free(sink.profile);

    int written = outputs_write(outputs, profile, &error);
    if (*record.default_path)
        print_tables(profile, &outputs->options);
    warn_of_absent_variables(profile, &outputs->options);
    finding_list findings = findings_of(profile, NULL);
    profile_free(profile);
    int status = sampling_finish(&record.sampling, session);
    if (written < 0)
        log_error("%s", error.text);
    else if (*record.default_path)
        log_note("wrote %s", record.default_path);
    findings_print(stderr, &findings);
    findings_free(&findings);
    outputs_discard(outputs);
    return written < 0 ? EXIT_FAILURE : status;
}

const struct command command_record = {"record", "sample PHP and write a flame graph or a profile",
                                       run};
