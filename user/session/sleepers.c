/* Threads whose wait the scheduler's hook did not walk: they are read from outside. */
#include <string.h>

#include "base/clock.h"
#include "session/state.h"

/* A crafted stack takes thousands of reads, and the ring waits meanwhile. */
#define MAX_CLAIMING_NS (50 * NS_PER_MS)

struct member *session_member(struct session *session, pid_t pid)
{
    struct process process;
    if (!sampler_get_process(session->sampler, pid, &process))
        return NULL;
    struct member *member = roster_find(session->roster, pid, process.serial);
    if (member)
        return member->refused ? NULL : member;
    struct process_record record = {
        .pid = pid,
        .serial = process.serial,
        .engine = process.engine,
        .bias = process.bias,
        .lineage = process.lineage,
    };
    struct buffer title = {0};
    proc_read_file(pid, "cmdline", &title, sizeof(record.title));
    snprintf(record.title, sizeof(record.title), "%s", buffer_text(&title));
    buffer_free(&title);
    return session_admit(session, &record);
}

/* With `since` 0: whether the thread has not been on a CPU since we began to watch. */
static bool is_still_waiting(const struct session *session, pid_t tid, uint64_t since)
{
    struct thread thread;
    return sampler_get_thread(session->sampler, tid, &thread)
               ? since && thread.waiting_since == since
               : !since;
}

int session_read_thread(struct session *session, pid_t pid, pid_t tid,
                        struct sample_record **sample)
{
    struct process process;
    if (!sampler_get_process(session->sampler, pid, &process) ||
        !runtimes_find(&session->runtimes, process.engine))
        return -ENOEXEC;
    struct outside_thread thread = {pid, tid, &process,
                                    sampler_engine(session->sampler, process.engine)};
    if (thread.engine->threading != THREADING_NONE) {
        struct php_process php = runtimes_process(&session->runtimes, pid, &process);
        thread.thread_pointer = php_thread_pointer(&php, tid);
    }
    if (!session->outside)
        session->outside =
            outside_new(sampler_spare_slot(session->sampler), session_on_record, session);
    return outside_walk(session->outside, sampler_config(session->sampler), &thread, sample);
}

static void read_wait(struct session *session, pid_t tid, const struct thread *state, int64_t from)
{
    pid_t pid = (pid_t)state->pid;
    struct sample_record *sample;
    int result = session_read_thread(session, pid, tid, &sample);
    if (!is_still_waiting(session, tid, state->waiting_since))
        return;
    struct member *member = result == 0 ? session_member(session, pid) : NULL;
    if (member) {
        sample->header.flags |= state->runnable ? SAMPLE_RUNNABLE : 0;
        session_begin_wait(session, member, sample, state->waiting_since, from);
    } else if (state->waiting_since) {
        /* Idle: note that, so as not to read it again. */
        struct wait idle = {{.sample = {.pid = pid, .tid = tid}}, state->waiting_since};
        waits_begin(session->waits, &idle);
    }
    session->tally.counts[TALLY_LOST_WAITS] += result == -EFAULT;
}

void session_adopt_sleepers(struct session *session, pid_t pid, int64_t from)
{
    pid_list tids = {0};
    proc_list_threads(pid, &tids);
    ARRAY_FOR_EACH (tid, tids) {
        struct proc_status status;
        /* One that runs now will be walked when it leaves the CPU. */
        if (is_still_waiting(session, *tid, 0) && proc_status_read(*tid, &status) == 0 &&
            !strchr("RZX", status.state))
            read_wait(session, *tid, &(struct thread){.pid = pid}, from);
    }
    ARRAY_FREE(tids);
}

/*
 * A thinned wait that is found still going on counts once, whether or not it was walked; all others
 * count by their odds. That is unbiased, and spares rare long waits from chance.
 */
void session_claim_long_waits(struct session *session)
{
    struct thread_list threads = {0};
    int64_t used = clock_thread_cpu_ns();
    sampler_list_threads(session->sampler, &threads);
    session->thread_listing_ns = clock_thread_cpu_ns() - used;
    int64_t now = clock_now_ns();
    /* The ends of these threads' earlier waits must be taken first. */
    bool drained = sampler_drain(session->sampler);
    int64_t deadline = clock_now_ns() + MAX_CLAIMING_NS;
    for (size_t i = 0; drained && i < threads.tids.count && clock_now_ns() < deadline; i++) {
        const struct thread *state = &threads.states.items[i];
        pid_t tid = (pid_t)threads.tids.items[i];
        const struct wait *known = waits_find(session->waits, tid);
        int64_t since = (int64_t)state->waiting_since;
        if (since && state->thinning && now - since >= LONG_WAIT_NS &&
            !(known && known->since == state->waiting_since && !known->thinning))
            read_wait(session, tid, state, since);
    }
    ARRAY_FREE(threads.tids);
    ARRAY_FREE(threads.states);
}
