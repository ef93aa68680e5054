/* The event loop: when to empty the ring, and what else is due then. */
#include "session/state.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

/* A pass costs as much as many samples, so they are as rare as the mode allows. */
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

void session_adopt_found(struct session *session, int64_t from_ns)
{
    if (session->has_waits)
        session->pipeline->tally.counts[TALLY_LOST_WAITS] +=
            sleepers_adopt_found(&session->tracker, from_ns);
    /* Whoever reads sleepers itself needs the list. */
    if (!session->options->reads_sleepers)
        session->tracker.found.count = 0;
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

int64_t session_flush(struct session *session)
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
    session_flush(session);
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
        session_adopt_found(session, clock_now_ns());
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
        session_flush(session);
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
