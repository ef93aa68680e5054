#include <string.h>

#include "base/clock.h"
#include "request/state.h"

#define FOR_EACH_THREAD(thread, requests)                                                          \
    for (size_t table_ = 0; table_ < COUNT_OF((requests)->threads); table_++)                      \
        for (struct request_thread * (thread) = (requests)->threads[table_]; (thread);             \
             (thread) = (thread)->hh.next)

struct requests *requests_new(const struct request_options *options, const struct names *names,
                              struct tally *tally)
{
    struct requests *requests = xcalloc(1, sizeof(*requests));
    *requests = (struct requests){.options = *options, .names = names, .tally = tally};
    requests->endpoints = endpoints_new(&requests->options.endpoints);
    return requests;
}

void request_thread_free(struct request_thread *thread)
{
    ARRAY_FREE(thread->request.held);
    ARRAY_FREE(thread->request.record.events);
    free(thread->request.endpoint);
    memory_free(thread->heap);
    free(thread);
}

void requests_free(struct requests *requests)
{
    if (!requests)
        return;
    for (size_t i = 0; i < COUNT_OF(requests->threads); i++)
        HASH_RELEASE_ALL(requests->threads[i], request_thread_free);
    for (size_t i = 0; i < requests->slow.listed; i++)
        free(requests->slow.slowest[i].endpoint);
    reached_limits_free(&requests->limits);
    endpoints_free(requests->endpoints);
    free(requests);
}

void requests_connect(struct requests *requests, struct sink sink)
{
    requests->sink = sink;
}

void requests_watch(struct requests *requests, struct request_sink sink, struct symbols *symbols)
{
    requests->records = sink;
    requests->symbols = symbols;
}

void request_end(struct requests *requests, struct request_thread *thread, bool finished)
{
    probed_settle_failure(requests, &thread->request);
    jobs_end(requests, thread, finished);
    record_close(requests, thread);
    slow_settle(requests, thread, finished || thread->request.has_ended);
    free(thread->request.endpoint);
    thread->request = (struct request){0};
    thread->cache = (struct request_cache){0};
}

void request_begin(struct requests *requests, struct request_thread *thread, int64_t time_ns)
{
    request_end(requests, thread, true);
    thread->request = (struct request){
        .id = ++requests->last_id, .pid = thread->pid, .start_ns = time_ns, .seen_ns = time_ns};
}

static void end_thread(struct requests *requests, struct request_thread *thread)
{
    request_end(requests, thread, false);
    HASH_DEL(requests->threads[thread->tid != thread->pid], thread);
    request_thread_free(thread);
}

static struct request_thread *find_thread(const struct requests *requests, pid_t pid, pid_t tid)
{
    struct request_thread *thread;
    HASH_FIND_INT(requests->threads[tid != pid], &tid, thread);
    return thread;
}

/* What a thread's last sample went to. */
static struct request_thread *at_work(struct request_thread *thread)
{
    return thread && thread->jobs.current ? thread->jobs.current : thread;
}

static struct request_thread *thread_of(struct requests *requests, pid_t pid, pid_t tid)
{
    struct request_thread *thread = find_thread(requests, pid, tid);
    if (thread && thread->pid == pid)
        return thread;
    if (thread)
        end_thread(requests, thread); /* its exit was lost, and its id is used again */
    thread = xcalloc(1, sizeof(*thread));
    thread->pid = pid;
    thread->tid = tid;
    HASH_ADD_INT(requests->threads[tid != pid], tid, thread);
    return thread;
}

static int64_t epoch_ns_of(const struct sample_header *header)
{
    double seconds;
    memcpy(&seconds, &header->request_time, sizeof(seconds));
    const double year_2200 = 7.2e9;
    return seconds > 0 && seconds < year_2200 ? (int64_t)(seconds * 1e9) : 0;
}

static bool is_between_marks(const struct request *request)
{
    return request->is_marked && !request->has_ended;
}

/* PHP's own time of a request tells it from the next, once something has asked for that time. */
static bool is_next_request(const struct request *request, int64_t epoch_ns, unsigned flags)
{
    if ((flags & SAMPLE_BEFORE_SCRIPT) && request->has_finished_script)
        return true;
    if (!request->id || request->epoch_ns)
        return !request->id || request->epoch_ns != epoch_ns;
    return request->has_ended && !(flags & SAMPLE_AFTER_SCRIPT) &&
           (!epoch_ns || clock_from_epoch_ns(epoch_ns) > request->seen_ns);
}

static void follow_endpoint(struct requests *requests, struct request_thread *thread,
                            const struct sample_header *header)
{
    if (!header->path ||
        (header->path == thread->cache.path && header->method == thread->cache.method))
        return;
    const char *path = names_string(requests->names, header->path, NULL);
    if (!path)
        return;
    const char *method = names_string(requests->names, header->method, NULL);
    const char *name = endpoints_name(requests->endpoints, method, path);
    struct request *request = &thread->request;
    if (request->endpoint && !is_between_marks(request) && strcmp(request->endpoint, name) != 0)
        request_begin(requests, thread, (int64_t)header->time);
    if (!request->endpoint) {
        request->endpoint = xstrdup(name);
        thread->cache.is_wanted = endpoint_matches(requests->options.endpoints.filter, name);
    }
    thread->cache.method = header->method;
    thread->cache.path = header->path;
}

static void follow_request(struct requests *requests, struct request_thread *thread,
                           const struct sample_header *header)
{
    struct request *request = &thread->request;
    int64_t epoch_ns = epoch_ns_of(header);
    if (!header->frame_count && !header->path && !epoch_ns &&
        !(header->flags & (SAMPLE_BEFORE_SCRIPT | SAMPLE_AFTER_SCRIPT))) {
        if (request->id && !is_between_marks(request))
            request_end(requests, thread, true);
        return;
    }
    if (is_next_request(request, epoch_ns, header->flags))
        request_begin(requests, thread, (int64_t)header->time);
    follow_endpoint(requests, thread, header);
    if (epoch_ns && !request->epoch_ns && !request->is_marked)
        request->start_ns = MIN(request->start_ns, clock_from_epoch_ns(epoch_ns));
    request->epoch_ns = epoch_ns;
    request->has_run_code |= header->frame_count > 0;
    request->is_in_worker |= header->frame_count && (header->flags & SAMPLE_FACTS) &&
                             (header->flags & (SAMPLE_BEFORE_SCRIPT | SAMPLE_AFTER_SCRIPT));
    request->has_finished_script |=
        (header->flags & SAMPLE_AFTER_SCRIPT) && !is_between_marks(request);
}

/* A thread that runs is not waiting: the end of that wait was lost. */
static void note_running(struct request_thread *thread, int64_t time_ns)
{
    if (thread->wait.since_ns < time_ns)
        thread->wait.since_ns = 0;
    thread->request.seen_ns = MAX(thread->request.seen_ns, time_ns);
}

static void mark_start(struct requests *requests, struct request_thread *thread, int64_t time_ns)
{
    struct request *last = &thread->request;
    if (requests->expects_second_starts && is_between_marks(last) && !last->has_run_code) {
        last->start_ns = time_ns; /* as the kernel has it */
        return;
    }
    /* A worker has frames, and the endpoint, a moment before its request starts. */
    if (requests->expects_second_starts && !last->epoch_ns)
        last->has_run_code = false;
    request_begin(requests, thread, time_ns);
    thread->request.is_marked = true;
    requests->started++;
    note_running(thread, time_ns);
}

static void mark_end(struct requests *requests, struct request_thread *thread, int64_t time_ns)
{
    jobs_end(requests, thread, true);
    thread->request.has_ended = true;
    note_running(thread, time_ns);
    slow_review(requests, thread);
}

static struct request_thread *enter(struct requests *requests, const struct sample_header *header)
{
    struct request_thread *thread = thread_of(requests, (pid_t)header->pid, (pid_t)header->tid);
    if (header->flags & SAMPLE_REQUEST_START)
        mark_start(requests, thread, (int64_t)header->time);
    follow_request(requests, thread, header);
    note_running(thread, (int64_t)header->time);
    return thread;
}

static struct request_thread *if_wanted(const struct requests *requests,
                                        struct request_thread *thread)
{
    return thread->cache.is_wanted || !requests->options.endpoints.filter ? thread : NULL;
}

struct request_thread *requests_enter(struct requests *requests, const struct sample_header *header)
{
    return if_wanted(requests, enter(requests, header));
}

struct request_thread *requests_enter_job(struct requests *requests,
                                          const struct sample_header *header,
                                          const struct job_sighting *sighting)
{
    struct request_thread *job = jobs_enter(requests, enter(requests, header), header, sighting);
    if (!job)
        return NULL;
    note_running(job, (int64_t)header->time);
    return if_wanted(requests, job);
}

bool requests_is_in_job(const struct requests *requests, const struct sample_header *header)
{
    const struct request_thread *thread =
        requests->threads[JOBS] ? find_thread(requests, (pid_t)header->pid, (pid_t)header->tid)
                                : NULL;
    return thread && thread->jobs.current;
}

void requests_add(struct requests *requests, struct request_thread *thread, struct sample sample,
                  uint8_t thinning)
{
    sample.request = thread->request.id;
    if (requests->options.read_heap && !sample.is_call)
        memory_hold(requests, thread, &sample);
    else if (sample.state == THREAD_RUNNING)
        slow_filter(requests, thread, &sample);
    else
        wait_begin(&thread->wait, &sample, thinning);
}

void requests_on_record(struct requests *requests, const struct thread_record *record)
{
    struct request_thread *thread = thread_of(requests, (pid_t)record->pid, (pid_t)record->tid);
    int64_t time_ns = (int64_t)record->time;
    if (record->type == RECORD_THREAD_EXIT) {
        end_thread(requests, thread);
    } else if (record->type == RECORD_WAKE) {
        thread = at_work(thread);
        if (thread->wait.since_ns == (int64_t)record->waiting_since)
            wait_report(requests, thread, time_ns);
        if (thread->wait.since_ns <= time_ns)
            thread->wait.since_ns = 0;
    } else if (record->type == RECORD_FORK) {
        thread->forked_ns = time_ns;
        thread->is_forked_in_request = record->waiting_since;
    } else if (record->type == RECORD_REQUEST_START) {
        mark_start(requests, thread, time_ns);
    } else if (thread->request.id) {
        mark_end(requests, thread, time_ns);
    }
}

void requests_on_heap(struct requests *requests, const struct heap_record *record,
                      struct code_range slots)
{
    memory_take_steps(requests, thread_of(requests, (pid_t)record->pid, (pid_t)record->tid), record,
                      slots);
}

void requests_on_outcome(struct requests *requests, const struct outcome_record *outcome)
{
    struct request_thread *thread = find_thread(requests, (pid_t)outcome->pid, (pid_t)outcome->tid);
    if (!thread || !thread->request.id)
        return;
    /* With a full ring, one request's end and the next one's start may both have been lost. */
    if (thread->request.is_marked && (int64_t)outcome->started > thread->request.start_ns)
        return;
    if (outcome->is_exit && !thread->request.is_marked)
        return; /* no probe may have been there to see it end */
    probed_settle_failure(requests, &thread->request);
    record_take_outcome(requests, thread, outcome);
    mark_end(requests, thread, (int64_t)outcome->time);
}

void requests_lose_marks(struct requests *requests)
{
    FOR_EACH_THREAD (thread, requests) {
        thread->request.has_run_code |= thread->request.is_marked;
        thread->request.is_marked = false;
    }
}

void requests_note_dropped(struct requests *requests, const struct sample_header *header)
{
    struct request_thread *thread =
        at_work(find_thread(requests, (pid_t)header->pid, (pid_t)header->tid));
    if (!thread || !thread->request.id)
        return;
    thread->request.record.dropped_events++;
    thread->request.has_lost_calls |= (header->flags & SAMPLE_CALL) != 0;
}

void requests_expect_second_starts(struct requests *requests)
{
    requests->expects_second_starts = true;
}

void requests_doubt_calls(struct requests *requests, int64_t until_ns)
{
    requests->calls_exact_since_ns = until_ns;
}

bool requests_have_hanging(const struct requests *requests, int64_t now_ns)
{
    FOR_EACH_THREAD (thread, requests)
        if (record_is_due(requests, thread, now_ns))
            return true;
    return false;
}

void requests_end_process(struct requests *requests, pid_t pid)
{
    struct request_thread *thread = find_thread(requests, pid, pid), *next;
    if (thread)
        end_thread(requests, thread);
    HASH_ITER (hh, requests->threads[1], thread, next) {
        if (thread->pid == pid)
            end_thread(requests, thread);
    }
}

void requests_confirm_wait(struct requests *requests, pid_t tid, const struct thread *state,
                           int64_t now_ns)
{
    struct request_thread *thread = at_work(find_thread(requests, (pid_t)state->pid, tid));
    /* A thinned wait may yet be read from outside, and then counts only once. */
    if (thread && thread->wait.since_ns == (int64_t)state->waiting_since && !thread->wait.thinning)
        wait_report(requests, thread, now_ns);
}

void requests_flush(struct requests *requests, int64_t now_ns, bool is_last)
{
    jobs_flush(requests, now_ns, is_last);
    FOR_EACH_THREAD (thread, requests) {
        if (thread->job.thread)
            continue;
        if (is_between_marks(&thread->request))
            thread->request.seen_ns = MAX(thread->request.seen_ns, now_ns);
        memory_settle(requests, thread, now_ns, is_last);
        record_review(requests, thread, now_ns, is_last);
        if (is_last)
            request_end(requests, thread, false);
        else
            slow_review(requests, thread);
    }
}

void sample_move(struct sample *sample, struct symbols *into, struct symbol_copier *copier)
{
    sample->symbols = into;
    sample->stack = symbol_copy_stack(copier, sample->stack);
    sample->labels = symbol_copy_labels(copier, sample->labels);
}

void requests_move(struct requests *requests, struct symbols *into, const struct symbols *from)
{
    struct symbol_copier *copier = symbol_copier_new(into, from);
    requests->symbols = into;
    FOR_EACH_THREAD (thread, requests) {
        record_move(&thread->request.record, into, from, copier);
        memory_move(thread->heap, into, copier);
        if (thread->request.failing.symbols)
            sample_move(&thread->request.failing, into, copier);
        if (thread->wait.since_ns)
            sample_move(&thread->wait.sample, into, copier);
        ARRAY_FOR_EACH (sample, thread->request.held)
            sample_move(sample, into, copier);
    }
    symbol_copier_free(copier);
}

uint64_t requests_started(const struct requests *requests)
{
    return requests->started;
}

const struct slow_requests *requests_slow(const struct requests *requests)
{
    return &requests->slow;
}

const struct reached_limits *requests_limits(const struct requests *requests)
{
    return &requests->limits;
}
