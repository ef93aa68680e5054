#include "session/session.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/state.h"

/* A pass costs as much as many samples, so they are as rare as the mode allows. */
#define DEFAULT_LATENCY_MS 5000
#define SHORT_LATENCY_MS 100
/* A thinned wait that no pass finds counts by its odds, so more passes make steadier shares. */
#define THINNING_LATENCY_MS 10
#define THINNING_PAUSES_PER_PASS 100
#define RESCAN_INTERVAL_NS (5 * NS_PER_S)

void session_fill_defaults(struct session_options *options)
{
    options->hz = options->hz ?: DEFAULT_HZ;
    options->max_depth = options->max_depth ?: DEFAULT_MAX_DEPTH;
    options->max_endpoints = options->max_endpoints ?: DEFAULT_MAX_ENDPOINTS;
    options->max_processes = options->max_processes ?: DEFAULT_MAX_PROCESSES;
    options->max_profile_mb = options->max_profile_mb ?: DEFAULT_PROFILE_MB;
}

static unsigned config_flags(const struct session_options *options)
{
    bool endpoint = (options->labels & LABEL_BIT(LABEL_ENDPOINT)) || options->endpoint_filter ||
                    options->slower_than_ns;
    return (options->lines ? CONFIG_LINES : 0) | (options->native ? CONFIG_NATIVE : 0) |
           (options->labels & LABEL_BIT(LABEL_SCRIPT) ? CONFIG_SCRIPT : 0) |
           (endpoint ? CONFIG_ENDPOINT : 0);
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

static struct profile *new_profile(const struct session *session)
{
    struct profile *profile = profile_new(session->options->mode, NS_PER_S / session->hz);
    char *title = scope_describe(&session->scope);
    profile->info.title = symbol_intern_text(profile->symbols, title);
    free(title);
    return profile;
}

static void make_consumers(struct session *session)
{
    const struct session_options *options = session->options;
    uint32_t cpus = sampler_spare_slot(session->sampler);
    session->profile = new_profile(session);
    session->names = names_new();
    session->stacks = stacks_new(session->names, options->max_depth, options->lines);
    session->roster = roster_new(options, session->names);
    if (options->mode != MODE_CPU)
        session->waits = waits_new(session_pass_on, session);
    if (options->slower_than_ns)
        session->slow =
            slow_new(options->slower_than_ns, &session->profile, session_deliver, session);
    if (options->native) {
        const struct php_finder_options *finder = &options->target.finder;
        session->native = native_symbolizer_new(finder->debuginfo, finder->debuginfod);
        session->native_by_cpu = xcalloc(cpus, sizeof(struct native_record *));
    }
}

static void adopt_found(struct session *session, int64_t from)
{
    for (size_t i = 0; session->waits && i < session->tracker.found.count; i++)
        session_adopt_sleepers(session, session->tracker.found.items[i], from);
    session->tracker.found.count = 0;
}

static int start(struct session *session, struct error *error)
{
    const struct session_options *options = session->options;
    struct sampler_options sampling = {
        .config.flags = config_flags(options),
        .hz = options->mode == MODE_OFFCPU ? 0 : options->hz,
        .waits = options->mode != MODE_CPU,
        .requests = options->slower_than_ns,
        .max_processes = options->max_processes,
        .pinned = options->pinned,
        .on_record = session_on_record,
        .context = session,
    };
    int result = allowance_init(&session->allowance, options->max_profile_mb, error);
    if (result == 0)
        result = scope_open(&session->scope, &options->target, &sampling.config, error);
    if (result == 0)
        result = examiner_new(&options->target.finder, &session->tracker.examiner, error);
    if (result == 0)
        result = sampler_open(&sampling, &session->sampler, error);
    if (result < 0)
        return result;
    session->runtimes = (struct runtimes){session->sampler, sampling.requests};
    session->tracker.sampler = session->sampler;
    session->tracker.runtimes = &session->runtimes;
    make_consumers(session);

    result = scope_enter(&session->scope, &session->tracker, &session->original_mask, error);
    if (result < 0)
        return result;
    session->start_ns = session->profile_start_ns = session->last_pass_ns = clock_now_ns();
    session->epoch_offset_ns = clock_epoch_ns() - session->start_ns;
    result = sampler_start(session->sampler, error);
    if (result == 0 && options->target.command)
        result = launch_release(&session->scope.launch, options->target.command[0], error);
    if (result < 0)
        return result;
    ARRAY_FOR_EACH (pid, session->tracker.found)
        ARRAY_PUSH(session->php_at_start, *pid);
    adopt_found(session, session->start_ns);
    return 0;
}

int session_open(const struct session_options *options, struct session **opened,
                 struct error *error)
{
    struct session *session = xcalloc(1, sizeof(*session));
    session->options = options;
    session->hz = options->hz;
    session->ending_signal = SIGTERM;
    take_signals(session);
    int result = start(session, error);
    if (result < 0) {
        session_free(session);
        return result;
    }
    session_show_refusals(session);
    *opened = session;
    return 0;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    for (uint32_t cpu = 0; session->native && cpu < sampler_spare_slot(session->sampler); cpu++)
        free(session->native_by_cpu[cpu]);
    free(session->native_by_cpu);
    if (session->native)
        native_symbolizer_free(session->native);
    sampler_free(session->sampler);
    scope_close(&session->scope);
    slow_free(session->slow);
    outside_free(session->outside);
    waits_free(session->waits);
    roster_free(session->roster);
    stacks_free(session->stacks);
    names_free(session->names);
    allowance_clear(&session->allowance);
    if (session->profile)
        profile_free(session->profile);
    runtimes_free(&session->runtimes);
    ARRAY_FREE(session->tracker.found);
    ARRAY_FREE(session->php_at_start);
    examiner_free(session->tracker.examiner);
    close(session->signals);
    free(session);
}

static void rescan_if_needed(struct session *session, int64_t now)
{
    uint64_t over_limit = session->counters.processes_over_limit + session->tracker.over_limit;
    uint64_t missed = session->counters.events_lost + over_limit;
    if (over_limit && !session->tally.counts[TALLY_PROCESSES_OVER_LIMIT])
        log_warning("there are more than %d processes, so some are not sampled; raise "
                    "--max-processes",
                    session->options->max_processes);
    session->tally.counts[TALLY_PROCESSES_OVER_LIMIT] = over_limit;
    if (session->stopped || missed == session->missed_at_rescan ||
        now - session->last_rescan_ns < RESCAN_INTERVAL_NS)
        return;
    session->missed_at_rescan = missed;
    session->last_rescan_ns = now;
    scope_rescan(&session->scope, &session->tracker);

    /* Their last samples may be in the ring still. */
    pid_list gone = {0};
    roster_list_gone(session->roster, session->sampler, &gone);
    struct process process;
    if (sampler_drain(session->sampler)) {
        ARRAY_FOR_EACH (pid, gone) {
            struct member *member = roster_find_pid(session->roster, *pid);
            if (member && !sampler_get_process(session->sampler, *pid, &process))
                session_dismiss(session, member);
        }
    }
    ARRAY_FREE(gone);
}

static bool is_thinning(const struct session *session, int64_t now)
{
    return session->waits && now - session->thinning_seen_ns < NS_PER_S;
}

static void make_pass(struct session *session)
{
    bool drained = sampler_drain(session->sampler);
    int64_t now = clock_now_ns();
    if (drained) {
        session->last_pass_ns = now;
        session_bound_names(session);
        session_sweep_runtimes(session);
    }
    uint64_t thinned = session->counters.waits_thinned;
    sampler_read_counters(session->sampler, &session->counters);
    if (session->counters.waits_thinned != thinned)
        session->thinning_seen_ns = now;
    if (is_thinning(session, now))
        session_claim_long_waits(session);
    rescan_if_needed(session, now);
}

static void flush(struct session *session)
{
    make_pass(session);
    int64_t now = session->stopped ? session->end_ns : clock_now_ns();
    if (session->waits)
        waits_flush(session->waits, session->sampler, now);
    /* This takes the ends of the waits and requests that were over by then. */
    for (bool more = true; more;)
        more = !sampler_drain(session->sampler) && session->stopped;
    if (session->slow)
        slow_flush(session->slow, now, session->stopped);

    struct profile_info *info = &session->profile->info;
    info->start_epoch_ns = session->profile_start_ns + session->epoch_offset_ns;
    info->duration_ns = now - session->profile_start_ns;
}

void session_flush(struct session *session)
{
    if (!session->stopped)
        flush(session);
}

void session_stop(struct session *session)
{
    if (session->stopped)
        return;
    /* Long waits can be read from outside only while the scheduler's hook vouches for them. */
    if (session->waits)
        make_pass(session);
    session->thinning_seen_ns = 0;
    session->end_ns = clock_now_ns();
    sampler_stop(session->sampler);
    session->stopped = true;
    flush(session);
    session_show_refusals(session);
    launch_finish(&session->scope.launch, session->ending_signal);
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

static int64_t next_pass_ns(const struct session *session)
{
    const struct session_options *options = session->options;
    bool orphans_remain = options->target.pids.count && !session->scope.living.count;
    int latency_ms = options->latency_ms ?: DEFAULT_LATENCY_MS;
    if (session->waits || session->native || orphans_remain)
        latency_ms = MIN(latency_ms, SHORT_LATENCY_MS);
    int64_t pause = latency_ms * NS_PER_MS;
    /* Whoever accepts a long latency adds up long runs, in which chance evens out. */
    if (is_thinning(session, session->last_pass_ns) && options->latency_ms <= SHORT_LATENCY_MS)
        pause = MIN(pause, MAX(THINNING_LATENCY_MS * NS_PER_MS,
                               THINNING_PAUSES_PER_PASS * session->thread_listing_ns));
    int64_t next = session->last_pass_ns + pause;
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
    int root = session->scope.living.count ? session->scope.living.items[0] : -1;
    struct pollfd watched[WATCHED] = {
        [SIGNALS] = {session->signals, POLLIN},
        [INPUT] = {input_fd, POLLIN},
        [RING] = {sampler_fd(session->sampler), POLLIN},
        [ANSWERS] = {examiner_fd(session->tracker.examiner), POLLIN},
        [ROOT] = {root, POLLIN},
    };
    int64_t left = MAX(MIN(deadline_ns, next_pass_ns(session)) - clock_now_ns(), 0);
    ppoll(watched, WATCHED, &(struct timespec){left / NS_PER_S, left % NS_PER_S}, NULL);
    if (watched[ANSWERS].revents) {
        tracker_take_answers(&session->tracker);
        adopt_found(session, clock_now_ns());
    }
    if (watched[ROOT].revents)
        scope_root_ended(&session->scope, root);
    if (watched[SIGNALS].revents)
        return read_signal(session);
    return watched[INPUT].revents ? SESSION_INPUT : SESSION_CONTINUES;
}

enum session_event session_run(struct session *session, int64_t deadline_ns, int input_fd)
{
    if (session->stopped)
        return SESSION_ENDED;
    enum session_event event = wait_for_work(session, deadline_ns, input_fd);
    int64_t duration_ns = session->options->duration_ns;
    if (event == SESSION_ENDED || scope_has_ended(&session->scope, session->sampler) ||
        (duration_ns && clock_now_ns() - session->start_ns >= duration_ns)) {
        session_stop(session);
        return SESSION_ENDED;
    }
    make_pass(session);
    session_show_refusals(session);
    return event;
}

struct profile *session_profile(struct session *session)
{
    return session->profile;
}

struct profile *session_cut(struct session *session)
{
    session_flush(session);
    struct profile *finished = session->profile;
    session->profile_start_ns += finished->info.duration_ns;
    /* The clock may have been set since. */
    session->epoch_offset_ns = clock_epoch_ns() - clock_now_ns();
    session->profile = new_profile(session);

    struct symbol_copier *copier = symbol_copier_new(session->profile->symbols, finished->symbols);
    if (session->waits)
        waits_move(session->waits, copier);
    if (session->slow)
        slow_move(session->slow, copier);
    symbol_copier_free(copier);
    allowance_clear(&session->allowance);
    names_forget_profile(session->names);
    stacks_forget_profile(session->stacks);
    roster_forget_profile(session->roster);
    if (session->native)
        native_forget_profile(session->native);
    return finished;
}

int session_set_hz(struct session *session, int hz, struct error *error)
{
    session->hz = hz;
    return sampler_set_hz(session->sampler, hz, error);
}

int64_t session_kernel_ns(struct session *session)
{
    return (int64_t)session->counters.run_ns;
}
