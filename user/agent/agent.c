#include "agent/agent.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "agent/metrics.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "push/folder.h"

/* Nobody watches live, and a pass over the ring costs as much as dozens of samples. */
#define RING_LATENCY_MS 3000
/* With the copies that encoding makes, this fits in the service's 256 MB. */
#define MAX_INTERVAL_MB 64
/* Memory is given back after a profile with this many stack nodes; less is cheaper to keep. */
#define LARGE_PROFILE 20000

static int prepare_folder(const struct agent_config *config, struct error *error)
{
    const struct destination_config *folder = &config->destinations[DESTINATION_FOLDER];
    int result = folder->enabled ? folder_prepare(folder->address, error) : 0;
    if (result < 0)
        config_locate_error(config, (enum section)DESTINATION_FOLDER, "path", error);
    if (result < 0 || !config->recorder.folder.enabled)
        return result;
    result = folder_prepare(config->recorder.folder.address, error);
    if (result < 0)
        config_locate_error(config, SECTION_REQUESTS, "path", error);
    return result;
}

static void widen_for_recorder(struct agent *agent, struct session_options *options)
{
    const struct agent_config *config = agent->config;
    agent->narrowing = (struct narrowing){.drops_waits = config->mode == MODE_CPU,
                                          .drops_calls = !config->calls && !*config->rules_path};
    options->mode = MODE_WALL;
    options->requests = true;
}

int agent_open(const struct config_source *source, struct agent_config *config,
               struct session_options *options, struct agent **opened, struct error *error)
{
    struct agent *agent = xcalloc(1, sizeof(*agent));
    *agent = (struct agent){.source = source, .config = config, .first_config = config};
    int result = prepare_folder(config, error);
    if (result == 0 && *config->metrics) {
        result = listener_open(config->metrics, metrics_write, agent, &agent->listener, error);
        if (result < 0)
            config_locate_error(config, SECTION_AGENT, "metrics", error);
    }
    if (result < 0) {
        agent_free(agent);
        return result;
    }
    options->mode = config->mode;
    options->hz = agent->budget.hz = (int)config->hz;
    options->max_depth = MAX_SERIES_DEPTH;
    options->max_profile_mb = MAX_INTERVAL_MB;
    options->lines = true;
    options->labels = SERVICE_LABELS & ~(config->max_endpoints ? 0 : LABEL_BIT(LABEL_ENDPOINT));
    options->endpoints.limit = (int)MAX(config->max_endpoints, 1);
    options->endpoints.memory_ns = SERIES_MEMORY_NS;
    ARRAY_FOR_EACH (route, config->routes)
        ARRAY_PUSH(options->endpoints.routes, *route);
    options->calls.rules = config->call_rules.files ? &config->call_rules : NULL;
    options->jobs = config->jobs;
    options->latency_ms = RING_LATENCY_MS;
    options->hangup_reloads = true;
    if (config->recorder.folder.enabled)
        widen_for_recorder(agent, options);
    *opened = agent;
    return 0;
}

static void free_config(struct agent *agent)
{
    if (agent->config != agent->first_config)
        config_free(agent->config);
}

void agent_free(struct agent *agent)
{
    listener_close(agent->listener);
    recent_forget(&agent->services, INT64_MAX);
    profile_free(agent->sink.profile);
    host_memory_free(&agent->memory);
    narrowing_free(&agent->narrowing);
    free_config(agent);
    config_free(agent->first_config);
    free(agent);
}

/* Returns whether the rate changed. */
static bool change_rate(struct agent *agent, int hz)
{
    struct error error;
    if (hz == agent->budget.hz)
        return false;
    if (session_set_hz(agent->sink.session, hz, &error) < 0) {
        log_warning("the rate stays at %d Hz: %s", agent->budget.hz, error.text);
        return false;
    }
    agent->budget.hz = hz;
    if (agent->recorder)
        agent->recorder->header.period_ns = NS_PER_S / hz;
    return true;
}

/* The share of a core used since the last call. */
static double measure_use(struct agent *agent)
{
    int64_t now_ns = clock_now_ns(),
            cpu_ns = clock_process_cpu_ns() + session_summary(agent->sink.session).kernel_ns;
    double used = (double)(cpu_ns - agent->reviewed_cpu_ns) / (double)(now_ns - agent->reviewed_ns);
    agent->reviewed_ns = now_ns;
    agent->reviewed_cpu_ns = cpu_ns;
    return used;
}

static void review_budget(struct agent *agent)
{
    double used = measure_use(agent), limit = agent->budget.limit;
    struct budget before = agent->budget;
    int hz = budget_review(&agent->budget, used);
    if (change_rate(agent, hz)) {
        bool lower = hz < before.hz;
        log_message(lower ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTE,
                    "using %.3g%% of a core, with a cpu_budget of %g%%: %s the rate from %d Hz to "
                    "%d Hz",
                    used * 100, limit * 100, lower ? "lowering" : "raising", before.hz, hz);
        agent->said_lowest_rate = false;
    } else if (before.was_over && agent->budget.was_over && hz == 1 && !agent->said_lowest_rate) {
        log_warning("using %.3g%% of a core even at 1 Hz; raise cpu_budget or interval%s",
                    used * 100, agent->first_config->mode == MODE_WALL ? ", or use mode cpu" : "");
        agent->said_lowest_rate = true;
    }
}

static void send_upload(void *sender, struct upload *upload)
{
    sender_send(sender, upload);
}

static void cut(struct agent *agent)
{
    struct profile *profile = profile_sink_cut(&agent->sink);
    narrow_info(&agent->narrowing, &profile->info);
    bool large = symbol_sizes(profile->symbols).stacks > LARGE_PROFILE;
    struct series *series = series_new(profile, agent->config, &agent->services);
    for (enum destination_kind kind = 0; kind < DESTINATION_KINDS; kind++)
        if (agent->config->destinations[kind].enabled)
            series_pack(series, &destinations[kind], send_upload, agent->senders[kind]);
    series_free(series);
    if (large)
        malloc_trim(0);
    if (agent->recorder)
        keeper_forget(&agent->recorder->keeper, clock_now_ns() - SERIES_MEMORY_NS);
    agent->intervals++;
}

static void apply_config(struct agent *agent)
{
    const struct agent_config *config = agent->config;
    struct buffer names = {0};
    for (enum destination_kind kind = 0; kind < DESTINATION_KINDS; kind++) {
        const struct destination *destination = &destinations[kind];
        const struct destination_config *settings = &config->destinations[kind];
        if (settings->enabled && !agent->senders[kind])
            agent->senders[kind] = sender_new(destination);
        if (agent->senders[kind])
            sender_configure(agent->senders[kind], settings);
        if (settings->enabled)
            buffer_printf(&names, "%s%s%s", names.size ? ", " : "",
                          destination->is_receiver ? destination->name : settings->address,
                          kind == DESTINATION_OTLP ? " (experimental)" : "");
    }
    if (agent->recorder && config->recorder.folder.enabled) {
        recorder_configure(agent->recorder, &config->recorder);
        log_note("slow and failed requests are kept in %s", config->recorder.folder.address);
    }
    if (config->hz != agent->budget.wanted_hz || config->cpu_budget != agent->budget.limit) {
        agent->budget = (struct budget){
            .limit = config->cpu_budget, .wanted_hz = (int)config->hz, .hz = agent->budget.hz};
        change_rate(agent, (int)config->hz);
    }
    log_note("sampling at %d Hz; every %s a profile goes to %s", agent->budget.hz,
             duration_format(config->interval_ns).text, buffer_text(&names));
    buffer_free(&names);
}

static bool needs_restart(const struct agent_config *first, const struct agent_config *now)
{
    bool differs = first->mode != now->mode || first->max_endpoints != now->max_endpoints ||
                   strcmp(first->metrics, now->metrics) != 0 || first->calls != now->calls ||
                   first->jobs != now->jobs || strcmp(first->rules_path, now->rules_path) != 0 ||
                   first->routes.count != now->routes.count;
    for (size_t i = 0; i < now->routes.count && !differs; i++)
        differs = strcmp(first->routes.items[i], now->routes.items[i]) != 0;
    return differs;
}

static void reload(struct agent *agent)
{
    struct agent_config *config = NULL;
    struct error error;
    if (config_load(agent->source, &config, &error) < 0 || prepare_folder(config, &error) < 0) {
        log_error("%s; the configuration stays as it was", error.text);
        config_free(config);
        agent->failed_reloads++;
        return;
    }
    free_config(agent);
    agent->config = config;
    apply_config(agent);
    agent->next_cut_ns = MIN(agent->next_cut_ns, clock_now_ns() + config->interval_ns);
    agent->reloads++;
    if (needs_restart(agent->first_config, config))
        log_warning("mode, max_endpoints, route, jobs, calls, rules and metrics change only with a "
                    "restart");
    if (config->recorder.folder.enabled != (agent->recorder != NULL))
        log_warning("the recorder of requests is turned on or off only with a restart");
    log_note("reloaded the configuration");
}

static void print_outcomes(const struct destination *destination, const struct queue_counts *counts)
{
    struct buffer losses = {0};
    for (enum upload_outcome outcome = UPLOAD_DELIVERED + 1; outcome < UPLOAD_OUTCOMES; outcome++) {
        /* One that is still waiting is held by a thread that never came back. */
        uint64_t count = counts->finished[outcome].profiles +
                         (outcome == UPLOAD_ABANDONED ? counts->waiting.profiles : 0);
        if (count)
            buffer_printf(&losses, ", %" PRIu64 " %s", count, upload_outcome_name(outcome));
    }
    log_message(losses.size ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTE,
                "profiles for %s: %" PRIu64 " delivered%s", destination->name,
                counts->finished[UPLOAD_DELIVERED].profiles, buffer_text(&losses));
    buffer_free(&losses);
}

static void flush(struct agent *agent)
{
    int64_t deadline_ns = clock_now_ns() + agent->config->flush_timeout_ns;
    for (size_t i = 0; i < DESTINATION_KINDS; i++)
        if (agent->senders[i])
            sender_finish(agent->senders[i], deadline_ns);
    if (agent->recorder)
        recorder_finish(agent->recorder, deadline_ns);
    agent->recorder = NULL;
    for (enum destination_kind kind = 0; kind < DESTINATION_KINDS; kind++) {
        if (!agent->senders[kind])
            continue;
        struct queue_counts counts = sender_free(agent->senders[kind]);
        agent->senders[kind] = NULL;
        print_outcomes(&destinations[kind], &counts);
    }
}

static void end_interval(struct agent *agent)
{
    cut(agent);
    review_budget(agent);
    /* After a pause of the whole process, do not catch up with a burst of empty intervals. */
    int64_t interval_ns = agent->config->interval_ns;
    agent->next_cut_ns = MAX(agent->next_cut_ns + interval_ns, clock_now_ns() + interval_ns / 2);
}

static bool take_narrowed(void *context, const struct sample *sample, const struct request *request)
{
    (void)request;
    struct agent *agent = context;
    struct sample narrowed = *sample;
    return !narrow_sample(&agent->narrowing, &narrowed) ||
           profile_add_sample(agent->sink.profile, &narrowed);
}

static void start_recorder(struct agent *agent, struct session *session)
{
    const struct agent_config *config = agent->config;
    agent->recorder = recorder_new(&config->recorder, config->max_endpoints, NS_PER_S / config->hz);
    session_connect(session, (struct sink){.take = take_narrowed, .context = agent});
    session_watch_requests(session, (struct request_sink){recorder_take, agent->recorder});
}

void agent_run(struct agent *agent, struct session *session)
{
    profile_sink_connect(&agent->sink, session);
    if (agent->config->recorder.folder.enabled)
        start_recorder(agent, session);
    apply_config(agent);
    measure_use(agent);
    agent->next_cut_ns = clock_now_ns() + agent->config->interval_ns;
    for (;;) {
        int64_t serve_ns = listener_deadline_ns(agent->listener);
        int64_t due_ns = MIN(agent->next_cut_ns, recorder_deadline_ns(agent->recorder));
        enum session_event event =
            session_run(session, MIN(due_ns, serve_ns), listener_fd(agent->listener));
        if (event == SESSION_ENDED)
            break;
        if (event == SESSION_HANGUP)
            reload(agent);
        if (event == SESSION_INPUT || clock_now_ns() >= serve_ns)
            listener_serve(agent->listener);
        if (clock_now_ns() >= recorder_deadline_ns(agent->recorder))
            recorder_flush(agent->recorder);
        if (clock_now_ns() >= agent->next_cut_ns)
            end_interval(agent);
    }
    cut(agent);
    flush(agent);
}
