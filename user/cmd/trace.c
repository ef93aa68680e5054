#include "output/trace.h"
#include "cmd/command.h"
#include "cmd/sampling.h"
#include "cmd/stream.h"

#define LATENCY_MS 50
/* Names and stacks gather in the session's profile, though no time does. */
#define MAX_INTERNED 200000

enum {
    OPTION_JSON = 0x200
};

struct trace {
    struct sampling sampling;
    const char *path;
    bool json;
    struct session *session;
    struct stream stream;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct trace *trace = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &trace->sampling;
    else if (key == OPTION_JSON)
        trace->json = true;
    else if (key == 'o')
        trace->path = argument;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Print one JSON object a line"},
    {"output", 'o', "FILE", 0, "Write to FILE, which appears when the run ends"},
    {0},
};

static const struct argp trace_argp = {
    options,
    parse_option,
    "TARGET",
    "Prints each sample as it comes. 'phpperf report' turns the output into a flame graph.",
    (const struct argp_child[]){{&sampling_argp}, {0}},
};

static void on_sample(void *context, const struct session_sample *sample)
{
    struct trace *trace = context;
    trace_write_sample(trace->stream.record, trace->json,
                       &(struct sample){.symbols = session_profile(trace->session)->symbols,
                                        .stack = sample->stack,
                                        .labels = sample->labels,
                                        .state = sample->state,
                                        .ns = sample->ns,
                                        .pid = sample->pid,
                                        .tid = sample->tid},
                       sample->epoch_ns);
    stream_end_record(&trace->stream);
}

static void follow(struct trace *trace)
{
    trace_write_header(trace->stream.record, trace->json, &session_profile(trace->session)->info);
    stream_end_record(&trace->stream);
    while (stream_run(&trace->stream, trace->session, INT64_MAX) != SESSION_ENDED) {
        struct symbol_sizes sizes = symbol_sizes(session_profile(trace->session)->symbols);
        if (sizes.strings + sizes.frames + sizes.stacks + sizes.label_sets > MAX_INTERNED)
            profile_free(session_cut(trace->session));
    }
}

static int run(int argc, char **argv)
{
    struct trace trace = {.path = "-"};
    trace.sampling.options = (struct session_options){.lines = true,
                                                      .labels = LABELS_ALL,
                                                      .latency_ms = LATENCY_MS,
                                                      .on_sample = on_sample,
                                                      .context = &trace};
    sampling_parse(&trace_argp, argc, argv, &trace, &trace.sampling);
    if (!stream_open(&trace.stream, trace.path))
        return EXIT_FAILURE;
    trace.session = sampling_start(&trace.sampling);
    if (trace.session)
        follow(&trace);
    return stream_finish(&trace.stream, &trace.sampling, trace.session);
}

const struct command command_trace = {"trace", "print each sample as it comes", run};
