/* From a command's options to a session that samples. */
#include <malloc.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/setting.h"
#include "php/allocator.h"
#include "session/state.h"

/* In memory mode the timer only finds PHP that is loaded late. A command may be that, and short. */
#define LATE_PHP_HZ 19
#define MOST_PROFILE_MB 65536

void session_fill_defaults(struct session_options *options)
{
    bool is_timer_idle = options->memory && !options->target.command;
    options->hz = options->hz ?: is_timer_idle ? LATE_PHP_HZ : DEFAULT_HZ;
    options->max_depth = options->max_depth ?: DEFAULT_MAX_DEPTH;
    options->endpoints.limit = options->endpoints.limit ?: DEFAULT_MAX_ENDPOINTS;
    options->calls.limit = options->calls.limit ?: DEFAULT_MAX_MARKERS;
    options->max_processes = options->max_processes ?: DEFAULT_MAX_PROCESSES;
    options->max_profile_mb = options->max_profile_mb ?: DEFAULT_PROFILE_MB;
}

static const struct rules *rules_of(const struct session *session)
{
    return session->job_rules.files ? &session->job_rules : session->options->calls.rules;
}

static unsigned config_flags(const struct session *session)
{
    const struct session_options *options = session->options;
    bool endpoint = (options->labels & LABEL_BIT(LABEL_ENDPOINT)) || options->endpoints.filter ||
                    options->slower_than_ns || options->requests || rules_of(session);
    bool has_only_jobs = session->job_rules.files;
    return (options->requests ? CONFIG_REQUESTS : 0) | (options->lines ? CONFIG_LINES : 0) |
           (options->native ? CONFIG_NATIVE : 0) |
           (options->labels & LABEL_BIT(LABEL_SCRIPT) ? CONFIG_SCRIPT : 0) |
           (endpoint ? CONFIG_ENDPOINT : 0) | (rules_of(session) ? CONFIG_CALLS : 0) |
           (has_only_jobs ? CONFIG_NO_MARKERS : 0) |
           (has_only_jobs && !options->jobs ? CONFIG_CLI_VALUES : 0);
}

static void take_signals(struct session *session)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGWINCH);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN || session->options->hangup_reloads) /* nohup */
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, &session->original_mask);
    session->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static int make_pipeline(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    long megabytes = options->max_profile_mb;
    int result =
        setting_from_environment("PHPPERF_PROFILE_MB", 1, MOST_PROFILE_MB, &megabytes, error);
    struct pipeline_options stages = {
        .requests.endpoints = options->endpoints,
        .requests.slower_than_ns = options->slower_than_ns,
        .requests.label_endpoints =
            (options->labels & LABEL_BIT(LABEL_ENDPOINT)) || options->slower_than_ns,
        .requests.limit = options->limit,
        .requests.keeps_idle_waits = options->reads_sleepers,
        .requests.read_heap = options->memory ? php_heap_size : NULL,
        .calls = options->calls,
        .jobs = rules_of(session),
        .jobs_split_requests = options->jobs,
        .launch = &session->roots.launch,
        .max_depth = options->max_depth,
        .lines = options->lines,
        .waits = session->has_waits,
        .max_symbol_bytes = (size_t)megabytes << 20,
    };
    stages.calls.memory_ns = options->endpoints.memory_ns;
    session->pipeline = pipeline_new(&stages, &session->tracker);
    session->pipeline->variables = variables_new(&options->variables);
    const struct php_finder_options *finder = &options->target.finder;
    if (options->native)
        session->pipeline->native = native_symbolizer_new(finder->debuginfo, finder->debuginfod);
    return result;
}

static struct walker_rules rules_for_walker(const struct rules *rules)
{
    struct walker_rules copy = {0};
    for (size_t i = 0; rules && i < rules->list.count; i++)
        ARRAY_PUSH(copy.paths, rules->list.items[i].paths);
    for (size_t i = 0; rules && i < rules->functions.count; i++)
        ARRAY_PUSH(copy.functions, (struct ruled_function){rules->functions.items[i].key,
                                                           rules->functions.items[i].rule});
    return copy;
}

static void prepare_probes(struct session *session, bool are_wanted)
{
    static const struct rules no_rules;
    const struct session_options *options = session->options;
    struct probes *probes = &session->tracker.runtimes.probes;
    probes->sampler = are_wanted ? session->sampler : NULL;
    probes->wishes = (struct place_wishes){
        .outcomes = options->requests, .limits = options->limits, .growth = options->memory};
    probes->loss = options->memory        ? "some growth is not seen"
                   : options->calls.rules ? "some calls are not counted"
                   : options->limits      ? "the stacks at PHP's limits are not seen"
                                          : NULL;
    if (options->calls.rules || options->limits)
        session->tracker.rules = options->calls.rules ?: &no_rules;
}

static int start(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    /* A pinned object may be too old for rules. */
    bool chooses_requests =
        options->by_endpoint || options->endpoints.filter || options->slower_than_ns;
    /* Probes that walk need the maps of rules, so they may as well know the jobs. */
    if (!options->calls.rules &&
        (options->jobs || options->limits || (chooses_requests && !options->pinned)))
        rules_add_jobs(&session->job_rules);
    int result = make_pipeline(session, error);
    struct sampler_options sampling = {
        .config.flags = config_flags(session),
        .hz = options->mode == MODE_OFFCPU ? 0 : options->hz,
        .waits = session->has_waits || options->reads_sleepers,
        .probes = !options->has_no_probes &&
                  (options->slower_than_ns || options->calls.rules || options->limits),
        .growth = options->memory,
        .limits = options->limits,
        .max_processes = options->max_processes,
        .pinned = options->pinned,
        .on_record = pipeline_take,
        .context = session->pipeline,
    };
    if (session->pipeline->variables) {
        sampling.variables = variables_plan(session->pipeline->variables);
        sampling.config.flags |= CONFIG_VARIABLES;
    }
    if (result == 0)
        result = endpoints_query_keys(&options->endpoints, &sampling.query_keys, error);
    if (sampling.query_keys.keys[0] && (sampling.config.flags & CONFIG_ENDPOINT))
        sampling.config.flags |= CONFIG_QUERY;
    if (result == 0)
        result = roots_open(&session->roots, &options->target, &sampling.config, error);
    if (result == 0)
        result = examiner_new(&options->target.finder, &session->tracker.examiner, error);
    if (result < 0)
        return result;
    sampling.rules = rules_for_walker(rules_of(session));
    result = sampler_open(&sampling, &session->sampler, error);
    if (result < 0)
        return result;
    session->tracker.sampler = session->tracker.runtimes.sampler = session->sampler;
    prepare_probes(session, sampling.probes);
    session->tracker.runtimes.times_requests = options->slower_than_ns;
    session->tracker.sampled.labels = options->labels & ~LABEL_BIT(LABEL_ENDPOINT);
    if (options->conditions)
        session->lookout = lookout_new(&session->tracker);
    session->title = roots_describe(&session->roots);

    result = roots_enter(&session->roots, &session->tracker, &session->original_mask, error);
    if (result < 0)
        return result;
    if (options->memory && options->target.pids.count &&
        probes_see_no_growth(&session->tracker.runtimes.probes))
        return FAIL(error, ENOTSUP, NO_GROWTH_TO_SEE);
    session->start_ns = session->interval_start_ns = session->last_pass_ns = clock_now_ns();
    result = sampler_start(session->sampler, error);
    if (result == 0 && options->target.command)
        result = launch_release(&session->roots.launch, options->target.command[0], error);
    if (result == 0)
        session_adopt_found(session, session->start_ns);
    return result;
}

int session_open(const struct session_options *options, struct session **opened,
                 struct error *error)
{
    struct session *session = xcalloc(1, sizeof(*session));
    session->options = options;
    session->hz = options->hz;
    session->has_waits = options->mode != MODE_CPU;
    session->ending_signal = SIGTERM;
    take_signals(session);
    int result = start(session, error);
    if (result < 0) {
        session_free(session);
        return result;
    }
    runtimes_show_refusals(&session->tracker.runtimes);
    malloc_trim(0); /* loading BPF and examining binaries take more than all that follows */
    *opened = session;
    return 0;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    sampler_free(session->sampler);
    roots_close(&session->roots);
    pipeline_free(session->pipeline);
    lookout_free(session->lookout);
    tracker_free(&session->tracker);
    ARRAY_FREE(session->threads.tids);
    ARRAY_FREE(session->threads.states);
    rules_free(&session->job_rules);
    free(session->title);
    close(session->signals);
    free(session);
}

void session_connect(struct session *session, struct sink sink)
{
    requests_connect(session->pipeline->requests, sink);
}

void session_watch_requests(struct session *session, struct request_sink sink)
{
    requests_watch(session->pipeline->requests, sink, session->pipeline->symbols);
}
