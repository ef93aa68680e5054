/*
 * Jobs: requests whose edges only samples show. Each is followed as a thread of its own, beside the
 * one that runs it, so that all which serves a request serves a job.
 */
#include <string.h>

#include "base/clock.h"
#include "request/state.h"

/* Over all threads; past it, the one that began first is taken to have ended. */
#define MAX_JOBS 16384

static struct request_thread *find_job(const struct requests *requests, struct job_place place)
{
    struct request_thread *job;
    HASH_FIND(hh, requests->threads[JOBS], &place, sizeof(place), job);
    return job;
}

static void end_job(struct requests *requests, struct request_thread *job, bool finished)
{
    struct request_thread *thread = job->job.thread, **link = &thread->jobs.bound;
    while (*link && *link != job)
        link = &(*link)->job.next_bound;
    if (*link)
        *link = job->job.next_bound;
    if (thread->jobs.current == job)
        thread->jobs.current = NULL;
    if (job->job.role == ROLE_REQUEST && job->job.has_id)
        thread->jobs.ended_key = job->job.key;
    thread->jobs.count--;
    request_end(requests, job, finished);
    HASH_DEL(requests->threads[JOBS], job);
    request_thread_free(job);
}

/* Calls are all there if none was lost from the sample before the job to the one after it. */
static void end_seen_job(struct requests *requests, struct request_thread *job)
{
    struct request *request = &job->request;
    request->record.are_calls_exact = job->job.before_ns && !request->has_lost_calls &&
                                      requests->calls_exact_since_ns <= job->job.before_ns;
    end_job(requests, job, true);
}

void jobs_end(struct requests *requests, struct request_thread *thread, bool finished)
{
    for (struct request_thread *job = requests->threads[JOBS], *next; thread->jobs.count;
         job = next) {
        next = job->hh.next;
        if (job->job.thread == thread)
            end_job(requests, job, finished);
    }
}

/* A command that turns out to run jobs is a worker, whose life is no request. */
static void dismiss_command(struct requests *requests, struct request_thread *thread)
{
    thread->jobs.is_worker = true;
    for (struct request_thread *job = thread->jobs.bound, *next; job; job = next) {
        next = job->job.next_bound;
        if (job->job.role != ROLE_COMMAND)
            continue;
        job->job.is_unlisted = true;
        job->cache.is_wanted = false;
        end_job(requests, job, true);
    }
}

static bool may_be_on_stack(const struct request_thread *job, const struct job_sighting *sighting)
{
    for (int i = 0; i < sighting->run_count; i++) {
        struct job_run run = sighting->runs[i];
        if (run.key ? run.key == job->job.key
                    : !run.frame || run.frame == (job->job.place.frame & ~UNNAMED))
            return true;
    }
    return !sighting->is_whole && !job->job.is_unlisted;
}

static void end_missing_jobs(struct requests *requests, struct request_thread *thread,
                             const struct job_sighting *sighting)
{
    for (struct request_thread *job = thread->jobs.bound, *next; job; job = next) {
        next = job->job.next_bound;
        if (!may_be_on_stack(job, sighting))
            end_seen_job(requests, job);
    }
}

/* Between fork() and exec(), a child has the frames of its parent's job. */
static bool is_inherited(const struct requests *requests, const struct request_thread *thread,
                         uint64_t key)
{
    if (!thread->forked_ns || thread->jobs.sampled_ns)
        return false;
    for (struct request_thread *job = requests->threads[JOBS]; job; job = job->hh.next)
        if (job->job.key == key && job->request.start_ns < thread->forked_ns)
            return true;
    return false;
}

static char *endpoint_of(struct requests *requests, const struct job_sighting *sighting)
{
    if (sighting->role != ROLE_REQUEST || !sighting->run.key)
        return xstrdup(sighting->name);
    /* As the walker sends a query. */
    char *line = xstrdup(sighting->name);
    for (char *at = strchr(line, '?'); at && (at = strchr(at, '&'));)
        *at = '?';
    char *endpoint = xstrdup(endpoints_name(requests->endpoints, NULL, line));
    free(line);
    return endpoint;
}

static struct request_thread *begin_job(struct requests *requests, struct request_thread *thread,
                                        const struct job_sighting *sighting, struct job_place place,
                                        int64_t time_ns)
{
    if (HASH_COUNT(requests->threads[JOBS]) == MAX_JOBS)
        end_job(requests, requests->threads[JOBS], false);
    struct request_thread *job = xcalloc(1, sizeof(*job));
    job->pid = thread->pid;
    job->tid = thread->tid;
    request_begin(requests, job, time_ns);
    job->request.endpoint = endpoint_of(requests, sighting);
    job->request.has_run_code = true;
    job->cache.is_wanted =
        endpoint_matches(requests->options.endpoints.filter, job->request.endpoint);
    /* With no id, the run that follows a switch cannot be told from a later one. */
    bool is_piece = sighting->can_suspend && !sighting->has_id && sighting->role != ROLE_COMMAND;
    /* $_SERVER still describes the last request while the next is being read. */
    bool is_left_over = sighting->run.key == thread->jobs.ended_key;
    job->job = (struct job){.thread = thread,
                            .place = place,
                            .key = sighting->run.key,
                            .role = sighting->role,
                            .before_ns = thread->jobs.sampled_ns,
                            .can_suspend = sighting->can_suspend && sighting->has_id,
                            .has_id = sighting->has_id,
                            .is_piece = is_piece,
                            .is_unlisted = !sighting->run.key || is_piece || is_left_over ||
                                           is_inherited(requests, thread, sighting->run.key)};
    if (!job->job.can_suspend) {
        job->job.next_bound = thread->jobs.bound;
        thread->jobs.bound = job;
    }
    thread->jobs.count++;
    HASH_ADD(hh, requests->threads[JOBS], job.place, sizeof(place), job);
    return job;
}

static struct request_thread *job_of(struct requests *requests, struct request_thread *thread,
                                     const struct job_sighting *sighting, int64_t time_ns)
{
    struct job_place place = {.frame = sighting->run.frame | (sighting->run.key ? 0 : UNNAMED),
                              .pid = thread->pid,
                              .tid = thread->tid};
    struct request_thread *job = find_job(requests, place);
    if (job && job->job.key == sighting->run.key)
        return job;
    if (job)
        end_seen_job(requests, job);
    return begin_job(requests, thread, sighting, place, time_ns);
}

static void switch_to(struct request_thread *thread, struct request_thread *job, bool is_call)
{
    struct request_thread *last = thread->jobs.current;
    if (last && last != job) {
        last->wait.since_ns = 0;
        last->job.has_left = true;
    }
    /* The call may be one of theirs. */
    for (struct request_thread *other = thread->jobs.bound; other; other = other->job.next_bound)
        other->request.has_lost_calls |= is_call && other != job;
    thread->request.has_lost_calls |= is_call && job;
    thread->jobs.current = job;
}

static void note_failure(struct requests *requests, struct request_thread *job,
                         const struct job_sighting *sighting)
{
    struct request_record *record = &job->request.record;
    if (!sighting->has_failed || record->failure || !requests->records.take)
        return;
    record->failure = FAILURE_EXCEPTION;
    record->failure_line = sighting->failure_line;
    record->last_stack = 0;
    if (sighting->failure_class)
        record->failure_class = symbol_intern_text(requests->symbols, sighting->failure_class);
    if (sighting->failure_file)
        record->failure_file = symbol_intern_text(requests->symbols, sighting->failure_file);
}

struct request_thread *jobs_enter(struct requests *requests, struct request_thread *thread,
                                  const struct sample_header *header,
                                  const struct job_sighting *sighting)
{
    enum job_role role = sighting->role;
    if (sighting->has_command && role != ROLE_COMMAND)
        dismiss_command(requests, thread);
    end_missing_jobs(requests, thread, sighting);
    bool is_job = role == ROLE_JOB || role == ROLE_REQUEST ||
                  (role == ROLE_COMMAND && !thread->jobs.is_worker);
    int64_t time_ns = (int64_t)header->time;
    struct request_thread *job = is_job ? job_of(requests, thread, sighting, time_ns) : NULL;
    switch_to(thread, job, header->flags & SAMPLE_CALL);
    thread->jobs.sampled_ns = time_ns;
    if (job) {
        note_failure(requests, job, sighting);
        requests->tally->jobs.without_name += !sighting->run.key;
        requests->tally->jobs.without_id += job->job.is_piece && sighting->run.key;
        return job;
    }
    bool is_idle = role != ROLE_NONE && (header->flags & SAMPLE_WAIT);
    return is_idle && !requests->options.keeps_idle_waits ? NULL : thread;
}

bool job_has_lapsed(const struct request_thread *job, int64_t now_ns)
{
    return job->job.thread->jobs.current != job && job->job.can_suspend &&
           now_ns - job->request.seen_ns >= MAX_SUSPENSION_NS;
}

void jobs_flush(struct requests *requests, int64_t now_ns, bool is_last)
{
    struct request_thread *job, *next;
    HASH_ITER (hh, requests->threads[JOBS], job, next) {
        bool runs = job->job.thread->jobs.current == job;
        if (job_has_lapsed(job, now_ns)) {
            end_job(requests, job, true);
            continue;
        }
        /* Whether a suspended one goes on is not known. */
        if (runs || !job->job.can_suspend)
            record_review(requests, job, now_ns, is_last);
        if (is_last)
            end_job(requests, job, false);
        else
            slow_review(requests, job);
    }
}
