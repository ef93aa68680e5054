/*
 * A running thread is sampled by the timer, in one piece. A waiting one is read from outside, and
 * the result counts only if the thread has not run meanwhile.
 */
#include "session/oneshot.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "php/arguments.h"
#include "php/scoreboard.h"
#include "proc/sleep.h"
#include "session/state.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define RETRY_NS (2 * NS_PER_MS)

struct wanted {
    UT_hash_handle hh;
    pid_t tid, pid;
    bool settled;
};

struct oneshot {
    struct session *session;
    const struct oneshot_options *options;
    struct snapshot *snapshot;
    struct wanted *threads;
    struct php_scoreboard scoreboard;
};

static bool is_fpm_master(pid_t pid)
{
    struct buffer title = {0};
    proc_read_file(pid, "cmdline", &title, 64);
    bool master = text_starts_with(buffer_text(&title), "php-fpm: master process");
    buffer_free(&title);
    return master;
}

static void list_threads(struct oneshot *oneshot)
{
    pid_list tids = {0};
    ARRAY_FOR_EACH (pid, oneshot->session->php_at_start) {
        tids.count = 0;
        if (!is_fpm_master(*pid))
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

static int64_t request_age(struct oneshot *oneshot, const struct observation *observation)
{
    pid_t pid = observation->sample.pid;
    const struct member *member = roster_find_pid(oneshot->session->roster, pid);
    struct process process;
    if (!observation->has_endpoint || !member ||
        !sampler_get_process(oneshot->session->sampler, pid, &process))
        return 0;
    /* PHP notes the time when something first asks for it, which opcache does at once. */
    int64_t start = 0;
    if (observation->request_epoch_ns)
        start = observation->request_epoch_ns - oneshot->session->epoch_offset_ns;
    if (!(start && process.opcache.end) && member->runtime->engine.server == SERVER_FASTCGI) {
        struct proc_sleep sleep;
        proc_sleep_read(pid, &sleep);
        int64_t accepted = php_scoreboard_accepted_ns(
            &oneshot->scoreboard, pid, sleep.innermost_pid, &member->runtime->layout);
        /* A later one belongs to the next request. */
        if (accepted && accepted < observation->time)
            start = accepted;
    }
    return start ? MAX(observation->time - start, 1) : 0;
}

static struct snapshot_thread describe(struct oneshot *oneshot,
                                       const struct observation *observation, const char *state)
{
    const struct session_sample *sample = &observation->sample;
    return (struct snapshot_thread){
        sample->pid,    sample->tid, sample->stack,
        sample->labels, state,       .request_age_ns = request_age(oneshot, observation)};
}

static void keep(struct oneshot *oneshot, struct snapshot_thread *thread,
                 enum profile_mode unwanted)
{
    if (thread->stack && oneshot->options->mode != unwanted &&
        thread->request_age_ns >= oneshot->options->older_than_ns)
        ARRAY_PUSH(oneshot->snapshot->threads, *thread);
    else
        snapshot_thread_free(thread);
}

static void on_tick(void *context, const struct observation *observation)
{
    struct oneshot *oneshot = context;
    struct wanted *wanted;
    HASH_FIND_INT(oneshot->threads, &observation->sample.tid, wanted);
    if (!wanted || wanted->settled)
        return;
    wanted->settled = true;
    if (!observation->has_frames) {
        oneshot->snapshot->idle++;
        return;
    }
    struct snapshot_thread thread = describe(oneshot, observation, "running");
    keep(oneshot, &thread, MODE_OFFCPU);
}

static void read_arguments(struct oneshot *oneshot, const struct member *member,
                           const struct sample_record *sample, struct snapshot_thread *thread)
{
    const struct session *session = oneshot->session;
    /* [compile] and [gc] lie above the leaf. */
    uint32_t leaf =
        names_function(session->names, session->profile->symbols, sample->frames[0].function);
    size_t depth = 0;
    for (uint32_t stack = thread->stack; stack; depth++) {
        const struct symbol_stack *top = symbol_stack(session->profile->symbols, stack);
        if (symbol_frame(session->profile->symbols, top->frame)->function == leaf)
            break;
        stack = top->caller;
    }
    size_t count = MIN(sample->header.frame_count, MAX_CALLS_WITH_ARGUMENTS);
    if (sample->header.frame_count > session->options->max_depth)
        count = MIN(count, (size_t)session->options->max_depth / 2);
    for (size_t i = 0; i < count; i++) {
        uint64_t frame = outside_frame_address(session->outside, i);
        argument_list arguments = {0};
        if (frame)
            php_read_arguments(member->pid, &member->runtime->layout, frame, &arguments);
        if (arguments.count)
            ARRAY_PUSH(thread->calls,
                       (struct snapshot_call){
                           depth + i, {arguments.items, arguments.count, arguments.capacity}});
    }
}

/* Returns whether the thread is settled. */
static bool read_if_waiting(struct oneshot *oneshot, const struct wanted *wanted)
{
    struct session *session = oneshot->session;
    struct proc_sleep sleep;
    struct sample_record *sample;
    int waiting = proc_sleep_read(wanted->tid, &sleep);
    int result = session_read_thread(session, wanted->pid, wanted->tid, &sample);
    if (waiting == -ESRCH || result == -ENOEXEC)
        return true;
    if (waiting < 0 || result == -EFAULT || !proc_sleep_goes_on(wanted->tid, &sleep))
        return false;
    struct member *member = result == 0 ? session_member(session, wanted->pid) : NULL;
    if (!member) {
        oneshot->snapshot->idle += result == -ENOENT;
        return true;
    }
    /* PHP saves its opline before anything that can wait, also in code from the JIT. */
    if (!sleep.stopped && sleep.system_call >= 0)
        sample->header.flags &= ~(SAMPLE_JIT | SAMPLE_MAYBE_JIT);
    struct observation observation = session_observe(session, member, sample);
    struct snapshot_thread thread =
        describe(oneshot, &observation, sleep.stopped ? "stopped" : "blocked");
    const char *call = proc_system_call_name(sleep.system_call);
    if (call)
        snprintf(thread.system_call, sizeof(thread.system_call), "%s", call);
    else if (sleep.system_call >= 0)
        snprintf(thread.system_call, sizeof(thread.system_call), "syscall %d",
                 (int)sleep.system_call);
    if (oneshot->options->arguments) {
        read_arguments(oneshot, member, sample, &thread);
        if (!proc_sleep_goes_on(wanted->tid, &sleep)) {
            snapshot_thread_free(&thread);
            return false;
        }
    }
    keep(oneshot, &thread, MODE_CPU);
    return true;
}

static size_t settle_waiting(struct oneshot *oneshot)
{
    size_t unsettled = 0;
    for (struct wanted *thread = oneshot->threads; thread; thread = thread->hh.next) {
        thread->settled = thread->settled || read_if_waiting(oneshot, thread);
        unsettled += !thread->settled;
    }
    return unsettled;
}

void session_oneshot(struct session *session, const struct oneshot_options *options,
                     struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){session->profile};
    struct oneshot oneshot = {session, options, snapshot};
    list_threads(&oneshot);
    session->on_tick = on_tick;
    session->on_tick_context = &oneshot;
    snapshot->missed = settle_waiting(&oneshot);
    for (int64_t end = clock_now_ns() + PATIENCE_NS; snapshot->missed && clock_now_ns() < end;) {
        if (session_run(session, clock_now_ns() + RETRY_NS, -1) == SESSION_ENDED)
            end = 0;
        snapshot->missed = settle_waiting(&oneshot);
    }
    session->on_tick = NULL;
    HASH_RELEASE_ALL(oneshot.threads, free);
    php_scoreboard_free(&oneshot.scoreboard);
}
