#include "push/queue.h"

#include <utlist.h>

#include "base/alloc.h"
#include "base/clock.h"

#define FIRST_BACKOFF_NS (250 * NS_PER_MS)
#define MAX_BACKOFF_NS (10 * NS_PER_S)

const char *upload_outcome_name(enum upload_outcome outcome)
{
    static const char *const names[UPLOAD_OUTCOMES] = {"delivered", "queue_full", "expired",
                                                       "rejected", "abandoned"};
    return names[outcome];
}

static void finish(struct queue *queue, struct upload *upload, enum upload_outcome outcome)
{
    struct amount *waiting = &queue->counts.waiting, *finished = &queue->counts.finished[outcome];
    waiting->profiles--;
    waiting->requests -= upload->requests;
    waiting->bytes -= upload_size(upload);
    waiting->profiled_ns -= upload->profiled_ns;
    finished->profiles++;
    finished->requests += upload->requests;
    finished->bytes += upload->payload.size;
    finished->profiled_ns += upload->profiled_ns;
    upload_free(upload);
}

static struct upload *remove_first(struct queue *queue)
{
    struct upload *first = queue->uploads;
    if (first)
        DL_DELETE(queue->uploads, first);
    return first;
}

void queue_add(struct queue *queue, struct upload *upload)
{
    /* It may wait for long, so give back the room that the payload did not use. */
    upload->payload.capacity = upload->payload.size + 1;
    upload->payload.data = xreallocarray(upload->payload.data, upload->payload.capacity, 1);
    struct amount *waiting = &queue->counts.waiting;
    waiting->profiles++;
    waiting->requests += upload->requests;
    waiting->bytes += upload_size(upload);
    waiting->profiled_ns += upload->profiled_ns;
    /* One that can never fit must not push out those that do. */
    if (upload_size(upload) + (queue->taken ? upload_size(queue->taken) : 0) > queue->limit) {
        finish(queue, upload, UPLOAD_QUEUE_FULL);
        return;
    }
    while (waiting->bytes > queue->limit && queue->uploads)
        finish(queue, remove_first(queue), UPLOAD_QUEUE_FULL);
    DL_APPEND(queue->uploads, upload);
}

int64_t queue_due_ns(const struct queue *queue)
{
    return queue->uploads ? queue->due_ns : NEVER;
}

void queue_hurry(struct queue *queue)
{
    queue->due_ns = queue->failures = 0;
}

const struct upload *queue_take(struct queue *queue)
{
    queue->taken = remove_first(queue);
    return queue->taken;
}

void queue_finish_taken(struct queue *queue, enum upload_outcome outcome)
{
    finish(queue, queue->taken, outcome);
    queue->taken = NULL;
}

/* A receiver may limit each service by itself, and one's backlog must not hold up the others. */
static void put_service_last(struct queue *queue, uint64_t service)
{
    struct upload *last = NULL, *upload, *next;
    DL_FOREACH_SAFE (queue->uploads, upload, next) {
        if (upload->service == service) {
            DL_DELETE(queue->uploads, upload);
            DL_APPEND(last, upload);
        }
    }
    DL_CONCAT(queue->uploads, last);
}

void queue_end_attempt(struct queue *queue, enum attempt_result result, int64_t now_ns,
                       int64_t retry_after_ns)
{
    queue->counts.failing = result != ATTEMPT_DELIVERED;
    if (result < ATTEMPT_RETRY) {
        queue_finish_taken(queue, queue->counts.failing ? UPLOAD_REJECTED : UPLOAD_DELIVERED);
        queue_hurry(queue);
        return;
    }
    if (result == ATTEMPT_RETRY_LATER)
        DL_APPEND(queue->uploads, queue->taken);
    else
        DL_PREPEND(queue->uploads, queue->taken);
    if (result == ATTEMPT_LIMITED)
        put_service_last(queue, queue->taken->service);
    queue->taken = NULL;
    queue->counts.retries++;
    double most_ns = (double)MIN(FIRST_BACKOFF_NS << MIN(queue->failures, 16), MAX_BACKOFF_NS);
    int64_t wait_ns = (int64_t)(most_ns * (1 + erand48(queue->random)) / 2);
    queue->due_ns = now_ns + MAX(wait_ns, retry_after_ns);
    queue->failures++;
}

void queue_finish_rest(struct queue *queue, enum upload_outcome outcome)
{
    while (queue->uploads)
        finish(queue, remove_first(queue), outcome);
}
