#include "target/sleepers.h"

#include "base/clock.h"

/* A crafted stack takes thousands of reads, and the ring waits meanwhile. */
#define MAX_CLAIMING_NS (50 * NS_PER_MS)
#define MAX_GLANCED_THREADS 64

int sleeper_find(struct tracker *tracker, struct sleeper *sleeper, int64_t from_ns,
                 struct proc_sleep *sleep)
{
    sleeper->state = (struct thread){.waiting_since = from_ns, .pid = sleeper->pid, .reported = 1};
    bool is_known = sampler_get_thread(tracker->sampler, sleeper->tid, &sleeper->state);
    int result = proc_sleep_read(sleeper->tid, sleep);
    if (result < 0)
        return result;
    /* Had it woken since, the kernel would have entered it first. */
    if (!is_known && !sampler_add_thread(tracker->sampler, sleeper->tid, &sleeper->state))
        return -EAGAIN;
    return sleeper->state.waiting_since ? 0 : -EAGAIN;
}

int sleeper_read(struct tracker *tracker, struct sleeper *sleeper)
{
    struct sampler *sampler = tracker->sampler;
    struct process process;
    if (!sampler_get_process(sampler, sleeper->pid, &process) ||
        !runtimes_find(&tracker->runtimes, process.engine))
        return -ENOEXEC;
    struct outside_thread thread = {.pid = sleeper->pid,
                                    .tid = sleeper->tid,
                                    .process = &process,
                                    .engine = sampler_engine(sampler, process.engine),
                                    .value_layout = sampler_value_layout(sampler, process.engine)};
    thread.variable_layout = sampler_variable_layout(sampler, process.engine);
    if (thread.engine->threading != THREADING_NONE) {
        struct php_process php = runtimes_process(&tracker->runtimes, sleeper->pid, &process);
        thread.thread_pointer = php_thread_pointer(&php, sleeper->tid);
    }
    return outside_walk(sampler_outside(sampler), sampler_config(sampler), &thread,
                        &sleeper->sample);
}

bool sleeper_has_not_run(const struct tracker *tracker, const struct sleeper *sleeper)
{
    struct thread now;
    return sampler_get_thread(tracker->sampler, sleeper->tid, &now) &&
           now.waiting_since == sleeper->state.waiting_since;
}

static void announce(struct tracker *tracker, pid_t pid)
{
    struct process process;
    if (!sampler_get_process(tracker->sampler, pid, &process))
        return;
    struct process_record record = {
        .type = RECORD_PROCESS,
        .pid = pid,
        .serial = process.serial,
        .engine = process.engine,
        .bias = process.bias,
        .lineage = process.lineage,
    };
    sampler_emit(tracker->sampler, &record, sizeof(record));
}

void sleeper_emit(struct tracker *tracker, const struct sleeper *sleeper)
{
    const struct sampled_process *known = sampled_find(&tracker->sampled, sleeper->pid);
    if (!known || known->serial != sleeper->sample->header.serial)
        announce(tracker, sleeper->pid);
    outside_emit(sampler_outside(tracker->sampler), sampler_call_losses(tracker->sampler));
}

/* Returns whether the wait is lost. */
static bool emit_wait(struct tracker *tracker, struct sleeper *sleeper)
{
    int result = sleeper_read(tracker, sleeper);
    if (!sleeper_has_not_run(tracker, sleeper))
        return false;
    if (result == 0) {
        sleeper->sample->header.time = sleeper->state.waiting_since;
        sleeper->sample->header.flags |= sleeper->state.runnable ? SAMPLE_RUNNABLE : 0;
        sleeper_emit(tracker, sleeper);
    }
    return result == -EFAULT;
}

size_t sleepers_adopt_found(struct tracker *tracker, int64_t from_ns)
{
    size_t lost = 0;
    ARRAY_FOR_EACH (pid, tracker->found) {
        pid_list tids = {0};
        proc_list_threads(*pid, &tids);
        ARRAY_FOR_EACH (tid, tids) {
            struct sleeper sleeper = {.pid = *pid, .tid = *tid};
            /* A wait that began later was the hook's. */
            if (sleeper_find(tracker, &sleeper, from_ns, &(struct proc_sleep){0}) == 0 &&
                (int64_t)sleeper.state.waiting_since == from_ns)
                lost += emit_wait(tracker, &sleeper);
        }
        ARRAY_FREE(tids);
    }
    return lost;
}

static int64_t became_long_ns(const struct thread *state)
{
    return (int64_t)state->waiting_since + LONG_WAIT_NS;
}

static int oldest_first(const void *a, const void *b)
{
    const struct sleeper *x = a, *y = b;
    return ORDER(x->state.waiting_since, y->state.waiting_since);
}

/*
 * A thinned wait that is found still going on counts once, whether or not it was walked; all others
 * count by their odds. That is unbiased, and spares rare long waits from chance.
 */
size_t sleepers_claim_long(struct tracker *tracker, const struct thread_list *threads,
                           int64_t listed_ns, struct claimed_waits *claimed)
{
    ARRAY(struct sleeper) due = {0};
    for (size_t i = 0; i < threads->tids.count; i++) {
        const struct thread *state = &threads->states.items[i];
        if (state->waiting_since && state->thinning && became_long_ns(state) > claimed->until_ns &&
            became_long_ns(state) <= listed_ns)
            ARRAY_PUSH(due, (struct sleeper){.pid = (pid_t)state->pid,
                                             .tid = (pid_t)threads->tids.items[i],
                                             .state = *state});
    }
    ARRAY_SORT(due, oldest_first);

    size_t lost = 0;
    int64_t deadline = clock_now_ns() + MAX_CLAIMING_NS;
    claimed->left = due.count;
    ARRAY_FOR_EACH (sleeper, due) {
        /* The next call goes on after `until_ns`, so waits of the same age stay together. */
        if (clock_now_ns() >= deadline && became_long_ns(&sleeper->state) > claimed->until_ns)
            break;
        lost += emit_wait(tracker, sleeper);
        claimed->until_ns = became_long_ns(&sleeper->state);
        claimed->left--;
    }
    ARRAY_FREE(due);
    return lost;
}

enum php_activity sleepers_glance(struct tracker *tracker)
{
    enum php_activity activity = PHP_GONE;
    pid_list pids = {0}, tids = {0};
    sampler_list_processes(tracker->sampler, &pids);
    int64_t deadline = clock_now_ns() + MAX_CLAIMING_NS;
    for (size_t i = 0; i < pids.count && activity != PHP_BUSY && clock_now_ns() < deadline; i++) {
        tids.count = 0;
        proc_list_threads(pids.items[i], &tids);
        for (size_t k = 0; k < MIN(tids.count, MAX_GLANCED_THREADS); k++) {
            int result = sleeper_read(
                tracker, &(struct sleeper){.pid = pids.items[i], .tid = tids.items[k]});
            activity = MAX(activity, result == 0         ? PHP_BUSY
                                     : result == -ENOENT ? PHP_IDLE
                                                         : PHP_GONE);
        }
    }
    ARRAY_FREE(pids);
    ARRAY_FREE(tids);
    return activity;
}
