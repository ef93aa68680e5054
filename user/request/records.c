/* Gathers each request's samples and outcome, and hands them over as one record. */
#include "base/clock.h"
#include "request/state.h"

/* Over all requests that go on. */
#define MAX_HELD_EVENTS 262144
/* One that hangs is handed over at this age, at each double of it, and in the end once a minute. */
#define HANGING_NS (2 * NS_PER_S)
#define MAX_HANGING_PAUSE_NS (60 * NS_PER_S)
/* With no probe, a request that neither ticks nor waits for this long has ended. */
#define SILENCE_NS (NS_PER_S / 2)

/* A child that exec() or proc_open() makes has a copy of its parent's request. */
static bool is_inherited(const struct request_thread *thread)
{
    return !thread->request.is_marked &&
           (thread->is_forked_in_request || thread->request.start_ns < thread->forked_ns);
}

static bool is_kept(const struct requests *requests, const struct request_thread *thread)
{
    return requests->records.take && thread->request.endpoint && !thread->request.is_handed_over &&
           !is_inherited(thread) && !thread->job.is_unlisted;
}

void record_note(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample)
{
    struct request *request = &thread->request;
    struct request_record *record = &request->record;
    if (!is_kept(requests, thread) || sample->request != request->id)
        return;
    record->labels = sample->labels;
    if (!record->failure)
        record->last_stack = sample->stack;
    request->ns_by_state[sample->state] += sample->ns;
    uint8_t thinning = sample->state == THREAD_RUNNING ? 0 : thread->wait.thinning;
    /* Until the record is handed over, an event's end is by the clock. */
    struct request_event event = {.end_ns = sample->time_ns,
                                  .ns = sample->ns >> thinning,
                                  .stack = sample->stack,
                                  .state = sample->state,
                                  .is_call = sample->is_call,
                                  .thinning = thinning};
    struct request_event *last =
        record->events.count ? &record->events.items[record->events.count - 1] : NULL;
    if (sample->is_continued && last && last->end_ns == event.end_ns - event.ns) {
        last->ns += event.ns;
        last->end_ns = event.end_ns;
    } else if (record->events.count < MAX_REQUEST_EVENTS && requests->events < MAX_HELD_EVENTS) {
        ARRAY_PUSH(record->events, event);
        requests->events++;
    } else {
        record->dropped_events++;
        request->has_lost_calls |= sample->is_call;
    }
}

static int by_end(const void *left, const void *right)
{
    const struct request_event *a = left, *b = right;
    return ORDER(a->end_ns, b->end_ns);
}

static void hand_over(struct requests *requests, struct request_thread *thread, int64_t blocked_ns,
                      int64_t runnable_ns)
{
    struct request *request = &thread->request;
    struct request_record *record = &request->record;
    record->symbols = requests->symbols;
    record->endpoint =
        symbol_intern_text(requests->symbols, request_endpoint_label(requests, thread));
    record->pid = thread->pid;
    record->tid = thread->tid;
    record->start_epoch_ns = record->start_epoch_ns ?: request->start_ns - clock_from_epoch_ns(0);
    record->duration_ns = MAX(request->seen_ns - request->start_ns, 0);
    record->runnable_ns = MIN(runnable_ns, record->duration_ns);
    record->blocked_ns = MIN(blocked_ns, record->duration_ns - record->runnable_ns);
    record->cpu_ns = record->duration_ns - record->blocked_ns - record->runnable_ns;
    ARRAY_SORT(record->events, by_end);
    ARRAY_FOR_EACH (event, record->events)
        event->end_ns -= request->start_ns;
    struct request_record shown = *record;
    shown.uncapped_endpoint = thread->cache.place == PLACE_GIVEN ? NULL : request->endpoint;
    shown.last_stack = record->failure || record->is_unfinished ? record->last_stack : 0;
    requests->records.take(requests->records.context, &shown);
    ARRAY_FOR_EACH (event, record->events)
        event->end_ns += request->start_ns;
}

static void hand_over_as_sampled(struct requests *requests, struct request_thread *thread,
                                 bool is_unfinished)
{
    struct request *request = &thread->request;
    request->record.is_unfinished = is_unfinished;
    request->record.is_approximate = !request->is_marked || !is_unfinished;
    const int64_t *ns = request->ns_by_state;
    /* A job waits while its thread does other work. */
    int64_t rest = request->seen_ns - request->start_ns - ns[THREAD_RUNNING] - ns[THREAD_RUNNABLE];
    hand_over(requests, thread, MAX(ns[THREAD_BLOCKED], thread->job.has_left ? rest : 0),
              ns[THREAD_RUNNABLE]);
    request->is_handed_over = !is_unfinished;
}

void record_take_outcome(struct requests *requests, struct request_thread *thread,
                         const struct outcome_record *outcome)
{
    struct request *request = &thread->request;
    struct request_record *record = &request->record;
    if (!is_kept(requests, thread))
        return;
    if (outcome->is_exit && !record->failure)
        record->failure = FAILURE_KILLED;
    record->signal = outcome->is_exit ? (int)(outcome->status & 0x7f) : 0;
    record->status = !outcome->is_exit && outcome->status < 1000 ? (int)outcome->status : 0;
    record->peak_bytes = request->is_in_worker ? 0 : outcome->peak_bytes;
    record->dropped_events += outcome->dropped;
    request->has_lost_calls |= outcome->has_lost_calls;
    request->seen_ns = (int64_t)outcome->time;
    if (!outcome->started) {
        hand_over_as_sampled(requests, thread, false);
        return;
    }
    request->start_ns = (int64_t)outcome->started;
    record->client_ns = outcome->answered ? (int64_t)(outcome->answered - outcome->started) : 0;
    record->is_unfinished = record->is_approximate = false;
    /* Only an outcome tells of the calls that the kernel lost. */
    record->are_calls_exact = request->is_marked && !request->has_lost_calls &&
                              requests->calls_exact_since_ns <= request->start_ns;
    uint64_t runnable = MIN(outcome->runnable_ns, outcome->off_cpu_ns);
    hand_over(requests, thread, (int64_t)(outcome->off_cpu_ns - runnable), (int64_t)runnable);
    request->is_handed_over = true;
}

/* A sample from just outside a request's marks has its endpoint too, but is no request. */
static bool is_real(const struct requests *requests, const struct request_thread *thread)
{
    return is_kept(requests, thread) && (thread->request.is_marked || thread->request.has_run_code);
}

void record_close(struct requests *requests, struct request_thread *thread)
{
    struct request *request = &thread->request;
    if (is_real(requests, thread))
        hand_over_as_sampled(requests, thread, false);
    requests->events -= request->record.events.count;
    ARRAY_FREE(request->record.events);
}

bool record_is_due(const struct requests *requests, const struct request_thread *thread,
                   int64_t now_ns)
{
    const struct request *request = &thread->request;
    if (thread->job.can_suspend && thread->job.thread->jobs.current != thread)
        return is_real(requests, thread) && job_has_lapsed(thread, now_ns);
    return is_real(requests, thread) &&
           now_ns >= (request->next_showing_ns ?: request->start_ns + HANGING_NS);
}

void record_review(struct requests *requests, struct request_thread *thread, int64_t now_ns,
                   bool is_last)
{
    struct request *request = &thread->request;
    if (!(is_last ? is_real(requests, thread) : record_is_due(requests, thread, now_ns)))
        return;
    bool goes_on = request->is_marked || thread->wait.since_ns || thread->job.thread ||
                   now_ns - request->seen_ns < (is_last ? 0 : SILENCE_NS);
    if (goes_on)
        request->next_showing_ns = now_ns + MIN(now_ns - request->start_ns, MAX_HANGING_PAUSE_NS);
    hand_over_as_sampled(requests, thread, goes_on);
    request->is_handed_over |= is_last;
}

void record_move(struct request_record *record, struct symbols *into, const struct symbols *from,
                 struct symbol_copier *copier)
{
    record->labels = symbol_copy_labels(copier, record->labels);
    record->last_stack = symbol_copy_stack(copier, record->last_stack);
    record->failure_class = symbol_intern_text(into, symbol_string(from, record->failure_class));
    record->failure_file = symbol_intern_text(into, symbol_string(from, record->failure_file));
    ARRAY_FOR_EACH (event, record->events)
        event->stack = symbol_copy_stack(copier, event->stack);
}
