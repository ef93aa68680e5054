#include "session/session.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/setting.h"
#include "php/allocator.h"
#include "session/pipeline.h"
#include "target/lookout.h"
#include "target/sleepers.h"

/* A pass costs as much as many samples, so they are as rare as the mode allows. */
/* In memory mode the timer only finds PHP that is loaded late. A command may be that, and short. */
#define LATE_PHP_HZ 19
#define DEFAULT_LATENCY_MS 5000
#define SHORT_LATENCY_MS 100
#define NATIVE_LATENCY_MS 1000
#define YOUNG_PROCESS_NS NS_PER_S
/* A thinned wait that no pass finds counts by its odds, so more passes make steadier shares. */
#define THINNING_LATENCY_MS 10
#define THINNING_PAUSES_PER_PASS 100
/* A listing visits every bucket of the map, which costs more than looking up this many threads. */
#define FEW_THREADS 32
#define RESCAN_INTERVAL_NS (5 * NS_PER_S)
#define MOST_PROFILE_MB 65536

struct session {
    const struct session_options *options;
    struct rules job_rules; /* where the options have no rules */
    struct roots roots;
    char *title;
    struct sampler *sampler;
    struct tracker tracker;
    struct pipeline *pipeline;
    struct lookout *lookout;  /* NULL unless conditions are wanted */
    struct counters counters; /* the kernel's, at the last pass */
    struct thread_list threads;
    int hz;
    int signals, ending_signal;
    sigset_t original_mask;
    bool has_waits, stopped, is_whole_command;
    int64_t start_ns, interval_start_ns, end_ns;
    int64_t last_pass_ns, last_rescan_ns, thinning_seen_ns, cpus_listed_ns, hanging_sought_ns;
    struct claimed_waits claimed;
    int64_t threads_listed_ns;
    int64_t thread_listing_ns; /* the CPU time that the last one took */
    uint64_t missed_at_rescan;
    uint64_t calls_lost_before; /* this interval */
};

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

static void adopt_found(struct session *session, int64_t from_ns)
{
    if (session->has_waits)
        session->pipeline->tally.counts[TALLY_LOST_WAITS] +=
            sleepers_adopt_found(&session->tracker, from_ns);
    /* Whoever reads sleepers itself needs the list. */
    if (!session->options->reads_sleepers)
        session->tracker.found.count = 0;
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
        adopt_found(session, session->start_ns);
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

static void rescan_if_needed(struct session *session, int64_t now)
{
    uint64_t over_limit = session->counters.processes_over_limit + session->tracker.over_limit;
    uint64_t missed = session->counters.events_lost + over_limit;
    if (over_limit && !session->pipeline->tally.counts[TALLY_PROCESSES_OVER_LIMIT])
        log_warning("there are more than %d processes, so some are not sampled; raise "
                    "--max-processes",
                    session->options->max_processes);
    session->pipeline->tally.counts[TALLY_PROCESSES_OVER_LIMIT] = over_limit;
    if (session->stopped || missed == session->missed_at_rescan ||
        now - session->last_rescan_ns < RESCAN_INTERVAL_NS)
        return;
    session->missed_at_rescan = missed;
    session->last_rescan_ns = now;
    roots_rescan(&session->roots, &session->tracker);
    tracker_end_missing(&session->tracker);
}

static bool is_thinning(const struct session *session, int64_t now)
{
    return session->has_waits && !session->stopped &&
           (now - session->thinning_seen_ns < NS_PER_S || session->claimed.left);
}

static void read_threads(struct session *session, int64_t now)
{
    if (session->threads.tids.count <= FEW_THREADS &&
        now - session->threads_listed_ns < SHORT_LATENCY_MS * NS_PER_MS &&
        sampler_reread_threads(session->sampler, &session->threads))
        return;
    sampler_list_threads(session->sampler, &session->threads);
    session->threads_listed_ns = now;
}

static void claim_long_waits(struct session *session)
{
    int64_t now = clock_now_ns(), used = clock_thread_cpu_ns();
    read_threads(session, now);
    session->thread_listing_ns = clock_thread_cpu_ns() - used;
    /* The ends of these threads' earlier waits must be taken first. */
    if (sampler_drain(session->sampler))
        session->pipeline->tally.counts[TALLY_LOST_WAITS] +=
            sleepers_claim_long(&session->tracker, &session->threads, now, &session->claimed);
}

static void follow_cpus(struct session *session, int64_t now)
{
    struct error error;
    if (now - session->cpus_listed_ns < NS_PER_S)
        return;
    session->cpus_listed_ns = now;
    if (sampler_follow_cpus(session->sampler, &error) < 0)
        log_warning("a CPU that has come online is not sampled: %s", error.text);
}

static void make_pass(struct session *session)
{
    bool drained = sampler_drain(session->sampler);
    int64_t now = clock_now_ns();
    if (drained) {
        session->last_pass_ns = now;
        tracker_sweep(&session->tracker, now);
        pipeline_review_probes(session->pipeline, now);
    }
    uint64_t thinned = session->counters.waits_thinned;
    sampler_read_counters(session->sampler, &session->counters);
    if (session->counters.waits_thinned != thinned)
        session->thinning_seen_ns = now;
    if (is_thinning(session, now))
        claim_long_waits(session);
    rescan_if_needed(session, now);
    follow_cpus(session, now);
}

/* Returns the time up to which everything is delivered. */
static int64_t flush(struct session *session)
{
    struct requests *requests = session->pipeline->requests;
    struct thread_list *threads = &session->threads;
    make_pass(session);
    int64_t now = session->stopped ? session->end_ns : clock_now_ns();
    if (session->has_waits)
        sampler_list_threads(session->sampler, threads);
    for (size_t i = 0; i < threads->tids.count; i++)
        requests_confirm_wait(requests, (pid_t)threads->tids.items[i], &threads->states.items[i],
                              now);
    /* This takes the ends of the waits and requests that were over by then. */
    for (bool more = true; more;)
        more = !sampler_drain(session->sampler) && session->stopped;
    requests_flush(requests, now, session->stopped);
    return now;
}

void session_stop(struct session *session)
{
    if (session->stopped)
        return;
    /* Long waits can be read from outside only while the scheduler's hook vouches for them. */
    if (session->has_waits)
        make_pass(session);
    session->pipeline->tally.counts[TALLY_LOST_WAITS] += session->claimed.left;
    session->end_ns = clock_now_ns();
    sampler_stop(session->sampler);
    session->stopped = true;
    flush(session);
    if (session->lookout)
        lookout_finish(session->lookout, clock_now_ns());
    probes_stop(&session->tracker.runtimes.probes); /* the output may take long */
    runtimes_show_refusals(&session->tracker.runtimes);
    launch_finish(&session->roots.launch, session->ending_signal);
}

static enum session_event read_signal(struct session *session)
{
    struct signalfd_siginfo signal;
    if (read(session->signals, &signal, sizeof(signal)) != sizeof(signal))
        return SESSION_CONTINUES;
    if (signal.ssi_signo == SIGWINCH)
        return SESSION_RESIZED;
    if (signal.ssi_signo == SIGHUP && session->options->hangup_reloads)
        return SESSION_HANGUP;
    /* What the terminal sends, a launched command has had too. */
    session->ending_signal = signal.ssi_code == SI_KERNEL ? 0 : (int)signal.ssi_signo;
    return SESSION_ENDED;
}

/* A process's libraries can be looked up only while it lives, and a young one still loads them. */
static int native_latency_ms(const struct session *session)
{
    int64_t age_ns = session->last_pass_ns - native_newest_process_ns(session->pipeline->native);
    return age_ns < YOUNG_PROCESS_NS ? SHORT_LATENCY_MS : NATIVE_LATENCY_MS;
}

static int64_t next_pass_ns(const struct session *session)
{
    const struct session_options *options = session->options;
    bool orphans_remain =
        (options->target.pids.count || options->target.command) && !session->roots.living.count;
    int latency_ms = options->latency_ms ?: DEFAULT_LATENCY_MS;
    if (options->native)
        latency_ms = MIN(latency_ms, native_latency_ms(session));
    if (session->has_waits || options->limit || options->target.match || orphans_remain)
        latency_ms = MIN(latency_ms, SHORT_LATENCY_MS);
    /* Optimised code is read from its process, which must still be there. */
    if (session->pipeline->variables)
        latency_ms = MIN(latency_ms, SHORT_LATENCY_MS);
    int64_t pause = latency_ms * NS_PER_MS;
    /* Chance evens out in the long runs of whoever accepts a long latency. Requests have totals. */
    if (is_thinning(session, session->last_pass_ns) && options->latency_ms <= SHORT_LATENCY_MS &&
        !options->requests)
        pause = MIN(pause, MAX(THINNING_LATENCY_MS * NS_PER_MS,
                               THINNING_PAUSES_PER_PASS * session->thread_listing_ns));
    int64_t next = session->last_pass_ns + pause;
    if (session->lookout)
        next = MIN(next, lookout_due_ns(session->lookout));
    return options->duration_ns ? MIN(next, session->start_ns + options->duration_ns) : next;
}

static enum session_event wait_for_work(struct session *session, int64_t deadline_ns, int input_fd)
{
    enum {
        SIGNALS,
        INPUT,
        RING,
        ANSWERS,
        ROOT,
        WATCHED
    };
    /* One root at a time is enough to learn when the last has ended. */
    int root = session->roots.living.count ? session->roots.living.items[0] : -1;
    struct pollfd watched[WATCHED] = {
        [SIGNALS] = {.fd = session->signals, .events = POLLIN},
        [INPUT] = {.fd = input_fd, .events = POLLIN},
        [RING] = {.fd = sampler_fd(session->sampler), .events = POLLIN},
        [ANSWERS] = {.fd = examiner_fd(session->tracker.examiner), .events = POLLIN},
        [ROOT] = {.fd = root, .events = POLLIN},
    };
    int64_t left = MAX(MIN(deadline_ns, next_pass_ns(session)) - clock_now_ns(), 0);
    ppoll(watched, WATCHED, &(struct timespec){left / NS_PER_S, left % NS_PER_S}, NULL);
    if (watched[ANSWERS].revents) {
        tracker_take_answers(&session->tracker);
        adopt_found(session, clock_now_ns());
    }
    if (watched[ROOT].revents)
        roots_end_one(&session->roots, root);
    if (watched[SIGNALS].revents)
        return read_signal(session);
    return watched[INPUT].revents ? SESSION_INPUT : SESSION_CONTINUES;
}

static bool has_hanging_requests(struct session *session)
{
    int64_t now = clock_now_ns();
    if (!session->options->requests || now - session->hanging_sought_ns < NS_PER_S / 2)
        return false;
    session->hanging_sought_ns = now;
    return requests_have_hanging(session->pipeline->requests, now);
}

enum session_event session_run(struct session *session, int64_t deadline_ns, int input_fd)
{
    if (session->stopped)
        return SESSION_ENDED;
    enum session_event event = wait_for_work(session, deadline_ns, input_fd);
    int64_t duration_ns = session->options->duration_ns;
    bool has_target_ended = roots_have_ended(&session->roots, session->sampler);
    if (event != SESSION_ENDED && !has_target_ended)
        make_pass(session);
    if (event == SESSION_ENDED || has_target_ended ||
        requests_are_enough(session->pipeline->requests) ||
        (duration_ns && clock_now_ns() - session->start_ns >= duration_ns)) {
        session->is_whole_command =
            session->options->target.command && has_target_ended && event != SESSION_ENDED;
        session_stop(session);
        return SESSION_ENDED;
    }
    if (session->lookout && clock_now_ns() >= lookout_due_ns(session->lookout))
        lookout_look(session->lookout, clock_now_ns());
    if (has_hanging_requests(session))
        flush(session);
    runtimes_show_refusals(&session->tracker.runtimes);
    return event;
}

bool session_has_ending_signal(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

bool session_is_whole_command(const struct session *session)
{
    return session->is_whole_command && !requests_are_enough(session->pipeline->requests);
}

static uint64_t calls_lost(const struct session *session)
{
    return session->pipeline->tally.calls.lost + sampler_call_losses(session->sampler);
}

static bool has_gap_since(const struct probes *probes, int64_t from_ns)
{
    return probes->last_gap_ns > from_ns || probes->is_lacking || probes->resting;
}

static enum call_counts judge_counts(const struct session *session, int64_t from_ns, bool has_lost)
{
    const struct probes *probes = &session->tracker.runtimes.probes;
    bool has_gap = has_gap_since(probes, from_ns);
    if (!session->options->calls.rules)
        return CALLS_NOT_ASKED;
    if (!probes->sampler || (!probes->counting && has_gap))
        return CALLS_UNKNOWN;
    return has_gap || has_lost ? CALLS_AT_LEAST : CALLS_EXACT;
}

struct profile *session_new_profile(struct session *session)
{
    struct profile *profile = profile_new_in(session->pipeline->symbols);
    profile_set_time(&profile->info, session->options->mode, NS_PER_S / session->hz);
    if (session->options->memory)
        profile_set_column(&profile->info, GROWTH_COLUMN);
    profile->info.title = symbol_intern_text(profile->symbols, session->title);
    return profile;
}

void session_end_interval(struct session *session, struct profile_info *info)
{
    int64_t end_ns = session->stopped ? session->end_ns : flush(session);
    info->period_ns = session->options->memory ? 1 : NS_PER_S / session->hz;
    info->start_epoch_ns = session->interval_start_ns - clock_from_epoch_ns(0);
    info->duration_ns = end_ns - session->interval_start_ns;
    info->whole_runs =
        session_is_whole_command(session) && session->interval_start_ns == session->start_ns;
    uint64_t lost = calls_lost(session);
    info->calls =
        judge_counts(session, session->interval_start_ns, lost != session->calls_lost_before);
    session->calls_lost_before = lost;
    session->interval_start_ns = end_ns;
    session_renew_symbols(session);
}

void session_count_requests(struct session *session, struct profile *profile)
{
    const struct session_options *options = session->options;
    const struct probes *probes = &session->tracker.runtimes.probes;
    bool is_selection = options->endpoints.filter || options->slower_than_ns || options->limit ||
                        options->target.match;
    if (is_selection || !probes->sampler || probes->is_lacking || session->counters.events_lost)
        return;
    profile->info.requests = REQUESTS_STARTED;
    profile_add_requests(profile, 0, (int64_t)requests_started(session->pipeline->requests));
}

void session_conditions(const struct session *session, condition_list *list)
{
    conditions_add_all(list, lookout_conditions(session->lookout));
}

void session_renew_symbols(struct session *session)
{
    pipeline_renew_symbols(session->pipeline);
}

int session_set_hz(struct session *session, int hz, struct error *error)
{
    int result = sampler_set_hz(session->sampler, hz, error);
    if (result == 0)
        session->hz = hz;
    return result;
}

struct summary session_summary(struct session *session)
{
    const struct tracker *tracker = &session->tracker;
    struct counters kernel;
    sampler_read_counters(session->sampler, &kernel);
    struct summary summary = {
        .options = session->options,
        .tally = session->pipeline->tally,
        .runtimes = &tracker->runtimes,
        .slow = requests_slow(session->pipeline->requests),
        .limits = requests_limits(session->pipeline->requests),
        .has_late_probes = has_gap_since(&tracker->runtimes.probes, session->start_ns),
        .hz = session->hz,
        .command_status = session->roots.launch.status,
        .has_ended = session->stopped,
        .has_seen_php = tracker->php_seen || tracker->sampled.by_pid || tracker->sampled.total,
        .has_usable_php = tracker->usable_seen,
        .kernel_ns = (int64_t)kernel.run_ns,
    };
    summary.tally.duration_ns =
        (session->stopped ? session->end_ns : clock_now_ns()) - session->start_ns;
    summary.tally.calls.lost = calls_lost(session);
    summary.calls = judge_counts(session, session->start_ns, summary.tally.calls.lost);
    uint64_t *counts = summary.tally.counts;
    counts[TALLY_TICKS] = kernel.ticks + tracker->not_ready;
    counts[TALLY_LOST_NOT_READY] = tracker->not_ready;
    counts[TALLY_LOST_RING_FULL] = kernel.ring_full;
    counts[TALLY_LOST_REFUSED] += kernel.refused;
    counts[TALLY_LOST_WRONG_LAYOUT] = kernel.wrong_layout;
    counts[TALLY_LOST_UNREADABLE] = kernel.unreadable;
    counts[TALLY_LOST_TOO_COSTLY] = kernel.too_costly;
    counts[TALLY_LOST_WAITS] += kernel.waits_lost;
    counts[TALLY_EVENTS_LOST] = kernel.events_lost;
    counts[TALLY_PROCESSES] = tracker->sampled.total;
    return summary;
}

struct summary session_explain(struct session *session)
{
    struct summary summary = session_summary(session);
    int64_t cpu_ns = (int64_t)summary.tally.counts[TALLY_KEPT] * (NS_PER_S / session->hz);
    if (cpu_ns < summary.tally.duration_ns / 2)
        summary.activity = sleepers_glance(&session->tracker);
    return summary;
}

struct tracker *session_tracker(struct session *session)
{
    return &session->tracker;
}

uint32_t session_stack_of(struct session *session, const struct ring_record *record,
                          uint64_t lineage)
{
    return pipeline_stack_of(session->pipeline, record, lineage);
}

struct variables *session_variables(struct session *session)
{
    return session->pipeline->variables;
}
