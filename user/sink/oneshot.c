/*
 * A running thread is sampled by the timer, in one piece. A waiting one is read from outside, and
 * the result counts only if the thread has not run meanwhile.
 */
#include "sink/oneshot.h"

#include <stdio.h>

#include "base/clock.h"
#include "php/scoreboard.h"
#include "sink/variables.h"
#include "target/sleepers.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define RETRY_NS (2 * NS_PER_MS)
/* A tick may find a value half written, or in a page that is not in memory yet. */
#define MAX_TICKS_FOR_VARIABLES 50

struct wanted {
    UT_hash_handle hh;
    pid_t tid, pid;
    bool settled;
    size_t shown;        /* its place in the snapshot, from 1, while a better tick is awaited */
    size_t ticks, flaws; /* the latter of the one that is shown */
};

struct oneshot {
    struct tracker *tracker;
    const struct oneshot_options *options;
    struct snapshot *snapshot;
    struct variables *variables;
    struct wanted *threads;
    struct php_scoreboard scoreboard;
    const struct sleeper *sleeper; /* while its sample is on its way here */
    struct proc_sleep sleep;
};

static void list_threads(struct oneshot *oneshot)
{
    pid_list tids = {0};
    ARRAY_FOR_EACH (pid, oneshot->tracker->found) {
        tids.count = 0;
        if (!fpm_is_master(*pid) && tracker_matches(oneshot->tracker, *pid, ""))
            proc_list_threads(*pid, &tids);
        ARRAY_FOR_EACH (tid, tids) {
            struct wanted *thread = xcalloc(1, sizeof(*thread));
            thread->tid = *tid;
            thread->pid = *pid;
            HASH_ADD_INT(oneshot->threads, tid, thread);
        }
    }
    ARRAY_FREE(tids);
}

static int64_t request_age(struct oneshot *oneshot, const struct sample *sample,
                           const struct request *request, const struct php_runtime *php)
{
    struct process process;
    if (!request->endpoint ||
        !sampler_get_process(oneshot->tracker->sampler, sample->pid, &process))
        return 0;
    /* PHP notes the time when something first asks for it, which opcache does at once. */
    int64_t start = request->epoch_ns ? clock_from_epoch_ns(request->epoch_ns) : 0;
    if (!(start && process.opcache.end) && php->engine.server == SERVER_FASTCGI) {
        int64_t accepted =
            php_scoreboard_accepted_ns(&oneshot->scoreboard, sample->pid,
                                       proc_innermost_tid(sample->pid, sample->pid), &php->layout);
        /* A later one belongs to the next request. */
        if (accepted && accepted < sample->time_ns)
            start = accepted;
    }
    return start ? MAX(sample->time_ns - start, 1) : 0;
}

static void describe_sleep(const struct proc_sleep *sleep, struct snapshot_thread *thread)
{
    thread->state = sleep->stopped ? "stopped" : "blocked";
    const char *call = proc_system_call_name(sleep->system_call);
    if (call)
        snprintf(thread->system_call, sizeof(thread->system_call), "%s", call);
    else if (sleep->system_call >= 0)
        snprintf(thread->system_call, sizeof(thread->system_call), "syscall %d",
                 (int)sleep->system_call);
}

static bool is_chosen(const struct oneshot *oneshot, const struct snapshot_thread *thread,
                      const char *endpoint)
{
    const struct oneshot_options *options = oneshot->options;
    return options->mode != (oneshot->sleeper ? MODE_CPU : MODE_OFFCPU) &&
           thread->request_age_ns >= options->older_than_ns &&
           (!options->endpoint || (endpoint && endpoint_matches(options->endpoint, endpoint)));
}

/* Keeps the reading with the fewest flaws in its variables. */
static void show(struct oneshot *oneshot, struct wanted *wanted, struct snapshot_thread *thread)
{
    struct snapshot *snapshot = oneshot->snapshot;
    size_t flaws = 0;
    if (oneshot->variables) {
        thread->variables = variables_of_stack(oneshot->variables, snapshot->symbols, thread->stack,
                                               oneshot->options->max_depth);
        flaws = variables_flaws(oneshot->variables);
    }
    wanted->settled = !flaws || oneshot->sleeper || ++wanted->ticks == MAX_TICKS_FOR_VARIABLES;
    if (wanted->shown && flaws >= wanted->flaws) {
        snapshot_thread_free(thread);
        return;
    }
    if (!wanted->shown) {
        ARRAY_PUSH(snapshot->threads, (struct snapshot_thread){0});
        wanted->shown = snapshot->threads.count;
    }
    snapshot_thread_free(&snapshot->threads.items[wanted->shown - 1]);
    snapshot->threads.items[wanted->shown - 1] = *thread;
    wanted->flaws = flaws;
}

static bool take(void *context, const struct sample *sample, const struct request *request)
{
    struct oneshot *oneshot = context;
    struct wanted *wanted;
    HASH_FIND_INT(oneshot->threads, &sample->tid, wanted);
    if (!wanted || wanted->settled)
        return true;
    wanted->settled = true;
    oneshot->snapshot->idle += !request && !wanted->shown;
    if (!request)
        return true;
    const struct php_runtime *php = sampled_find(&oneshot->tracker->sampled, sample->pid)->runtime;
    struct snapshot_thread thread = {
        .pid = sample->pid,
        .tid = sample->tid,
        .stack = sample->stack,
        .labels = sample->labels,
        .state = "running",
        .request_age_ns = request_age(oneshot, sample, request, php),
    };
    if (!is_chosen(oneshot, &thread, request->endpoint))
        return true;
    oneshot->snapshot->symbols = sample->symbols;
    if (oneshot->sleeper)
        describe_sleep(&oneshot->sleep, &thread);
    if (oneshot->sleeper && oneshot->options->arguments) {
        struct frame_depths depths = frame_depths(
            sample->symbols, thread.stack, oneshot->sleeper->sample, oneshot->options->max_depth);
        arguments_of_stack(sampler_outside(oneshot->tracker->sampler), &php->layout, &depths,
                           &thread);
        wanted->settled = sleeper_has_not_run(oneshot->tracker, oneshot->sleeper);
    }
    if (wanted->settled)
        show(oneshot, wanted, &thread);
    else
        snapshot_thread_free(&thread);
    return true;
}

static void read_if_waiting(struct oneshot *oneshot, struct wanted *wanted)
{
    struct sleeper sleeper = {.pid = wanted->pid, .tid = wanted->tid};
    int waiting = sleeper_find(oneshot->tracker, &sleeper, clock_now_ns(), &oneshot->sleep);
    int result = sleeper_read(oneshot->tracker, &sleeper);
    wanted->settled = waiting == -ESRCH || result == -ENOEXEC;
    if (wanted->settled || waiting < 0 || result == -EFAULT ||
        !sleeper_has_not_run(oneshot->tracker, &sleeper))
        return;
    if (result == -ENOENT) {
        wanted->settled = true;
        oneshot->snapshot->idle += !wanted->shown;
        return;
    }
    /* As a tick, since a wait would be held until its end. */
    sleeper.sample->header.flags &= ~SAMPLE_WAIT;
    /* PHP saves its opline before anything that can wait, also in code from the JIT. */
    if (!oneshot->sleep.stopped && oneshot->sleep.system_call >= 0)
        sleeper.sample->header.flags &= ~(SAMPLE_STALE | SAMPLE_MAYBE_JIT);
    oneshot->sleeper = &sleeper;
    sleeper_emit(oneshot->tracker, &sleeper);
    oneshot->sleeper = NULL;
}

static size_t settle_waiting(struct oneshot *oneshot)
{
    size_t unsettled = 0;
    for (struct wanted *thread = oneshot->threads; thread; thread = thread->hh.next) {
        if (!thread->settled)
            read_if_waiting(oneshot, thread);
        unsettled += !thread->settled;
    }
    return unsettled;
}

void oneshot_take_options(struct oneshot_options *options, struct session_options *session)
{
    options->mode = session->mode;
    options->older_than_ns = session->slower_than_ns;
    options->endpoint = session->endpoints.filter;
    options->max_depth = session->max_depth;
    session->mode = MODE_CPU;
    session->slower_than_ns = 0;
    session->jobs |= options->endpoint && !session->pinned;
    session->endpoints.filter = NULL;
    session->endpoints.limit = INT_MAX; /* a thread has only one */
    session->calls.limit = INT_MAX;
    session->variables.use = VARIABLES_IN_SNAPSHOT;
    session->has_no_probes = session->reads_sleepers = true;
}

void oneshot_run(struct session *session, const struct oneshot_options *options,
                 struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    struct oneshot oneshot = {.tracker = session_tracker(session),
                              .options = options,
                              .snapshot = snapshot,
                              .variables = session_variables(session)};
    list_threads(&oneshot);
    session_connect(session, (struct sink){.take = take, .context = &oneshot});
    snapshot->missed = settle_waiting(&oneshot);
    for (int64_t end = clock_now_ns() + PATIENCE_NS; snapshot->missed && clock_now_ns() < end;) {
        if (session_run(session, clock_now_ns() + RETRY_NS, -1) == SESSION_ENDED)
            end = 0;
        snapshot->missed = settle_waiting(&oneshot);
    }
    for (struct wanted *thread = oneshot.threads; thread; thread = thread->hh.next)
        snapshot->missed -= !thread->settled && thread->shown;
    HASH_RELEASE_ALL(oneshot.threads, free);
    php_scoreboard_free(&oneshot.scoreboard);
}
