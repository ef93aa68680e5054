#include "output/trace.h"
#include "cmd/command.h"
#include "cmd/sampling.h"
#include "cmd/stream.h"
#include "sink/usage.h"

#define LATENCY_MS 50
/* A wait that goes on is printed in parts this long. */
#define INTERVAL_NS NS_PER_S

enum {
    OPTION_JSON = 0x200,
    OPTION_MEMORY,
    OPTION_VAR
};

struct trace {
    struct sampling sampling;
    const char *path;
    bool json;
    struct usage_cache *memory; /* NULL without --memory */
    struct session *session;
    struct stream stream;
    int64_t epoch_offset_ns;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct trace *trace = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &trace->sampling;
    else if (key == OPTION_JSON)
        trace->json = true;
    else if (key == OPTION_VAR)
        sampling_add_variable(&trace->sampling, "--var", argument, state);
    else if (key == OPTION_MEMORY)
        trace->memory = trace->memory ?: xcalloc(1, sizeof(*trace->memory));
    else if (key == 'o')
        trace->path = argument;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"json", OPTION_JSON, .doc = "Print one JSON object a line"},
    {"var", OPTION_VAR, "VARIABLE", .doc = VARIABLE_HELP},
    {"memory", OPTION_MEMORY, .doc = "Add the process's memory usage, peak and limit"},
    {"output", 'o', "FILE", .doc = "Write to FILE, which appears when the run ends"},
    {0},
};

static const struct argp trace_argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "TARGET",
    .doc = "Prints each sample as it comes. 'phpperf report' turns the output into a flame graph.",
    .children = (const struct argp_child[]){{.argp = &sampling_argp}, {0}}};

static bool print_sample(void *context, const struct sample *sample, const struct request *request)
{
    (void)request;
    struct trace *trace = context;
    const struct usage *usage = trace->memory
                                    ? usage_since(trace->memory, session_tracker(trace->session),
                                                  sample->pid, sample->time_ns)
                                    : NULL;
    trace_write_sample(trace->stream.record, trace->json, sample, usage,
                       sample->time_ns + trace->epoch_offset_ns);
    stream_end_record(&trace->stream);
    return true;
}

static void follow(struct trace *trace)
{
    const struct session_options *sampling = &trace->sampling.options;
    struct profile_info info = {.mode = sampling->mode, .period_ns = NS_PER_S / sampling->hz};
    info.whole_runs = sampling->target.command && !sampling->duration_ns && !sampling->limit;
    long whole_runs_at = trace_write_header(trace->stream.record, trace->json, &info);
    stream_end_record(&trace->stream);
    session_connect(trace->session, (struct sink){.take = print_sample, .context = trace});
    trace->epoch_offset_ns = -clock_from_epoch_ns(0);
    int64_t due_ns = clock_now_ns() + INTERVAL_NS;
    struct profile_info interval;
    while (stream_run(&trace->stream, &trace->sampling, trace->session, due_ns) != SESSION_ENDED) {
        session_renew_symbols(trace->session);
        if (clock_now_ns() >= due_ns) {
            session_end_interval(trace->session, &interval);
            due_ns = clock_now_ns() + INTERVAL_NS;
        }
    }
    enum call_counts counts = session_summary(trace->session).calls;
    if (counts != CALLS_NOT_ASKED) {
        trace_write_call_counts(trace->stream.record, trace->json,
                                MAX(counts, trace->stream.dropped ? CALLS_AT_LEAST : CALLS_EXACT),
                                clock_epoch_ns());
        stream_end_record(&trace->stream);
    }
    if (info.whole_runs && !session_is_whole_command(trace->session))
        stream_correct(&trace->stream, whole_runs_at, '0');
}

static int run(int argc, char **argv)
{
    struct trace trace = {.path = "-"};
    trace.sampling.options =
        (struct session_options){.lines = true,
                                 .labels = LABELS_ALL,
                                 .variables.use = VARIABLES_IN_TRACE,
                                 .latency_ms = LATENCY_MS,
                                 .endpoints.memory_ns = LIVE_ENDPOINT_MEMORY_NS};
    sampling_parse(&trace_argp, argc, argv, &trace, &trace.sampling);
    if (!stream_open(&trace.stream, trace.path))
        return EXIT_FAILURE;
    trace.session = sampling_start(&trace.sampling);
    if (trace.session)
        follow(&trace);
    int status = stream_finish(&trace.stream, &trace.sampling, trace.session);
    free(trace.memory);
    return status;
}

const struct command command_trace = {"trace", "print each sample as it comes", run};
