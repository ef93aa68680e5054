/*
 * A stack counts if its thread has not run meanwhile. But an event loop may never rest, while most
 * of its fibers do, so one also counts if it holds still itself.
 */
#include "sink/fibers.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "php/suspended.h"
#include "sink/variables.h"

#define PATIENCE_NS (10 * NS_PER_S)
#define TRIES 3
/* A request may end, and its functions' addresses be used again: names are kept this briefly. */
#define STACKS_PER_ROUND 256
#define MAX_NAME_BYTES (64U << 20)
#define MAX_SHOWN_FRAMES 250000

struct search {
    struct session *session;
    struct tracker *tracker;
    struct outside *outside;
    const struct oneshot_options *options;
    struct snapshot *snapshot;
    int64_t deadline_ns;
    uint32_t newest_stack;
    size_t shown_frames; /* of the stacks that may be like no earlier one */
    size_t variable_bytes;
    struct php_suspended stack;
    /* Of the thread that is being read. */
    const struct snapshot_thread *thread;
    uint64_t lineage;
    const struct php_layout *layout;
    const struct sample_record *sample; /* of the last stack */
    struct php_store store;
    struct sleeper sleeper;
    bool was_asleep, has_true_names;
};

/* Also readies the walker for this thread. */
static bool begin_round(struct search *search)
{
    search->sleeper = (struct sleeper){.pid = search->thread->pid, .tid = search->thread->tid};
    search->was_asleep = sleeper_find(search->tracker, &search->sleeper, clock_now_ns(),
                                      &(struct proc_sleep){0}) == 0;
    search->has_true_names = false;
    if (session_has_ending_signal())
        search->deadline_ns = 0;
    return sleeper_read(search->tracker, &search->sleeper) == 0;
}

/* Its `stack` is 0 if the store has no room for it. */
static struct snapshot_thread describe(struct search *search)
{
    static const char *const states[] = {[SUSPENDED_FIBER] = "suspended fiber",
                                         [SUSPENDED_GENERATOR] = "suspended generator",
                                         [UNSTARTED_GENERATOR] = "unstarted generator"};
    outside_begin_stack(search->outside, search->has_true_names);
    ARRAY_FOR_EACH (frame, search->stack.frames)
        outside_add_frame(search->outside, frame->address, frame->func, frame->opline,
                          frame->call_info);
    struct ring_record record =
        outside_end_stack(search->outside, search->stack.is_cut ? ROOT_TOO_DEEP : ROOT_REACHED,
                          sampler_call_losses(search->tracker->sampler));
    search->sample = record.sample;
    return (struct snapshot_thread){
        .pid = search->thread->pid,
        .tid = search->thread->tid,
        .object = search->stack.handle,
        .state = states[search->stack.kind],
        .stack = session_stack_of(search->session, &record, search->lineage),
    };
}

static bool is_asleep(struct search *search)
{
    search->was_asleep =
        search->was_asleep && sleeper_has_not_run(search->tracker, &search->sleeper);
    return search->was_asleep;
}

static variable_list read_variables(struct search *search, uint32_t stack)
{
    struct variables *variables = session_variables(search->session);
    variables_take(variables, outside_read_variables(search->outside), search->sample,
                   search->layout);
    return variables_of_stack(variables, search->snapshot->symbols, stack,
                              search->options->max_depth);
}

/* While its thread runs, what a fiber shares with others may change as it is read. */
static void add_variables(struct search *search, struct snapshot_thread *found)
{
    found->variables = read_variables(search, found->stack);
    if (found->variables.count && !is_asleep(search)) {
        variable_list again = read_variables(search, found->stack);
        variables_confirm(&found->variables, &again);
        variable_list_free(&again);
    }
    ARRAY_FOR_EACH (variable, found->variables)
        search->variable_bytes += sizeof(*variable) + strlen(variable->value ?: "");
}

/* As for the thread's own calls, they count only if it has not run. */
static void add_arguments(struct search *search, struct snapshot_thread *found)
{
    struct frame_depths depths = frame_depths(search->snapshot->symbols, found->stack,
                                              search->sample, search->options->max_depth);
    arguments_of_stack(search->outside, search->layout, &depths, found);
    ARRAY_FOR_EACH (call, found->calls)
        ARRAY_FOR_EACH (argument, call->arguments)
            search->variable_bytes += sizeof(*call) + strlen(*argument);
    if (!is_asleep(search))
        snapshot_thread_free(found);
}

/* Returns false if it changed as it was read. */
static bool try_to_add(struct search *search, const struct php_coroutine *coroutine)
{
    struct snapshot_suspended *suspended = &search->snapshot->suspended;
    int result = php_suspended_read(&search->store, coroutine, &search->stack);
    if (result == -ENOENT)
        return true;
    struct snapshot_thread found = {0};
    if (result == 0)
        found = describe(search);
    if (found.stack && search->options->arguments && search->was_asleep)
        add_arguments(search, &found);
    if (found.stack && session_variables(search->session))
        add_variables(search, &found);
    bool is_true = is_asleep(search) || php_suspended_holds_still(&search->store, &search->stack);
    search->has_true_names = is_true && result == 0;
    if (is_true && found.stack && !search->snapshot->suspended.is_wanted &&
        !(found.variables.count && found.variables.items->frame == NO_FRAME)) {
        snapshot_thread_free(&found);
        return true;
    }
    if (is_true && found.stack) {
        if (found.stack > search->newest_stack || found.calls.count || found.variables.count)
            search->shown_frames += search->stack.frames.count;
        search->newest_stack = MAX(search->newest_stack, found.stack);
        ARRAY_PUSH(suspended->stacks, found);
        return true;
    }
    snapshot_thread_free(&found);
    suspended->unreadable += is_true && result < 0;
    suspended->unread += is_true && result == 0;
    return is_true;
}

static bool is_over_limit(const struct search *search)
{
    return clock_now_ns() >= search->deadline_ns || search->shown_frames > MAX_SHOWN_FRAMES ||
           search->snapshot->suspended.stacks.count >= MAX_COROUTINES ||
           outside_sent_bytes(search->outside) + search->variable_bytes > MAX_NAME_BYTES;
}

static void add_store(struct search *search)
{
    struct snapshot_suspended *suspended = &search->snapshot->suspended;
    size_t done = 0, count = search->store.coroutines.count;
    for (; done < count && !is_over_limit(search); done++) {
        if (done % STACKS_PER_ROUND == 0 && !begin_round(search))
            break;
        int tries = 0;
        while (tries < TRIES && !try_to_add(search, &search->store.coroutines.items[done]))
            tries++;
        suspended->changing += tries == TRIES;
    }
    suspended->unread += search->store.unread + count - done;
}

static int add_thread(struct search *search)
{
    pid_t pid = search->thread->pid;
    struct process process;
    if (!sampler_get_process(search->tracker->sampler, pid, &process) || !begin_round(search))
        return -ESRCH;
    struct php_process php = runtimes_process(&search->tracker->runtimes, pid, &process);
    search->lineage = process.lineage;
    search->layout = &php.runtime->layout;
    /* Listing a huge store must leave time for its stacks. */
    int64_t now = clock_now_ns(), listed_ns = now + (search->deadline_ns - now) / 3;
    int result =
        php_store_open(&php, outside_thread_cache(search->outside), listed_ns, &search->store);
    add_store(search);
    php_store_free(&search->store);
    return result;
}

void fibers_add(struct session *session, const struct oneshot_options *options,
                struct snapshot *snapshot)
{
    struct search search = {.session = session,
                            .tracker = session_tracker(session),
                            .outside = sampler_outside(session_tracker(session)->sampler),
                            .options = options,
                            .snapshot = snapshot,
                            .deadline_ns = clock_now_ns() + PATIENCE_NS};
    snapshot->suspended.is_wanted = options->fibers;
    if (session_variables(session))
        variables_begin_suspended(session_variables(session));
    bool lacks_layout = false;
    ARRAY_FOR_EACH (thread, snapshot->threads) {
        search.thread = thread;
        int result = is_over_limit(&search) ? -ETIME : add_thread(&search);
        snapshot->suspended.missed_threads += result < 0;
        lacks_layout |= result == -ENOTSUP;
    }
    if (lacks_layout)
        log_warning("this PHP's layout does not say where fibers and generators are; make a new "
                    "one with `phpperf offsets`");
    php_suspended_free(&search.stack);
}
