#include "session/slow.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* The request that a thread is serving. */
struct request {
    UT_hash_handle hh;
    pid_t tid;
    enum {
        BETWEEN_REQUESTS,
        MARKED,   /* its start was seen, so its end will be */
        UNMARKED, /* it began before we did, or uprobes do not fire in this process */
    } stage;
    int64_t start, last_seen, epoch_ns;
    int64_t last_epoch_ns; /* of its last sample, even after the request has ended */
    pid_t pid;
    uint32_t labels; /* of a sample that has its endpoint */
    bool has_endpoint, released;
    ARRAY(struct observation) held;
};

struct slow {
    int64_t threshold_ns;
    struct profile *const *profile;
    observation_handler *deliver;
    void *context;
    struct request *requests;
    size_t held;
    struct slow_counts counts;
    struct slow_request slowest[SLOWEST_LISTED + 1];
    size_t listed;
};

struct slow *slow_new(int64_t threshold_ns, struct profile *const *profile,
                      observation_handler *deliver, void *context)
{
    struct slow *slow = xcalloc(1, sizeof(*slow));
    *slow = (struct slow){threshold_ns, profile, deliver, context};
    return slow;
}

static void free_request(struct request *request)
{
    ARRAY_FREE(request->held);
    free(request);
}

void slow_free(struct slow *slow)
{
    if (!slow)
        return;
    HASH_RELEASE_ALL(slow->requests, free_request);
    for (size_t i = 0; i < slow->listed; i++)
        free(slow->slowest[i].endpoint);
    free(slow);
}

static struct request *request_of(struct slow *slow, pid_t tid)
{
    struct request *request;
    HASH_FIND_INT(slow->requests, &tid, request);
    if (!request) {
        request = xcalloc(1, sizeof(*request));
        request->tid = tid;
        request->stage = UNMARKED;
        HASH_ADD_INT(slow->requests, tid, request);
    }
    return request;
}

static bool is_tick(const struct observation *observation)
{
    return observation->sample.state == THREAD_RUNNING;
}

static void empty(struct slow *slow, struct request *request)
{
    ARRAY_FOR_EACH (observation, request->held) {
        if (request->released)
            slow->deliver(slow->context, observation);
        else
            slow->counts.ticks_left_out += is_tick(observation);
    }
    slow->held -= request->held.count;
    ARRAY_FREE(request->held);
}

static void release_if_slow(struct slow *slow, struct request *request, int64_t now)
{
    if (request->has_endpoint && now - request->start >= slow->threshold_ns)
        request->released = true;
    if (request->released)
        empty(slow, request);
}

static void list(struct slow *slow, const struct request *request, int64_t ns, bool finished)
{
    const char *endpoint =
        symbol_label_value((*slow->profile)->symbols, request->labels, label_key(LABEL_ENDPOINT));
    size_t place = slow->listed++;
    for (; place && slow->slowest[place - 1].ns < ns; place--)
        slow->slowest[place] = slow->slowest[place - 1];
    slow->slowest[place] =
        (struct slow_request){ns, request->pid, finished, xstrdup(endpoint ? endpoint : "")};
    if (slow->listed > SLOWEST_LISTED)
        free(slow->slowest[--slow->listed].endpoint);
    slow->counts.requests++;
}

static void settle(struct slow *slow, struct request *request, int64_t end, bool finished)
{
    release_if_slow(slow, request, end);
    if (request->released)
        list(slow, request, end - request->start, finished);
    empty(slow, request);
    request->start = request->epoch_ns = 0;
    request->has_endpoint = request->released = false;
}

void slow_request_start(struct slow *slow, pid_t tid, int64_t time)
{
    struct request *request = request_of(slow, tid);
    settle(slow, request, request->last_seen, true);
    request->stage = MARKED;
    request->start = request->last_seen = time;
}

void slow_request_end(struct slow *slow, pid_t tid, int64_t time)
{
    struct request *request = request_of(slow, tid);
    settle(slow, request, time, true);
    request->stage = BETWEEN_REQUESTS;
}

/* Without marks, PHP's own time of the request tells one from the next, and when it began. */
static void follow_unmarked(struct slow *slow, struct request *request,
                            const struct observation *observation)
{
    int64_t epoch_ns = observation->request_epoch_ns;
    if (!observation->has_endpoint || (request->epoch_ns && request->epoch_ns != epoch_ns) ||
        (request->has_endpoint && request->labels != observation->sample.labels))
        settle(slow, request, request->last_seen, true);
    if (!request->start)
        request->start = observation->time - (is_tick(observation) ? 0 : observation->sample.ns);
    if (epoch_ns && !request->epoch_ns)
        request->start = MIN(request->start, epoch_ns - (clock_epoch_ns() - clock_now_ns()));
    request->epoch_ns = epoch_ns;
}

/* Code may still run as a request is torn down, but then under that request's time. */
static bool start_was_missed(const struct request *request, const struct observation *observation)
{
    return observation->has_frames && observation->has_endpoint &&
           (!observation->request_epoch_ns ||
            observation->request_epoch_ns != request->last_epoch_ns);
}

void slow_observe(struct slow *slow, const struct observation *observation)
{
    struct request *request = request_of(slow, observation->sample.tid);
    if (request->stage == BETWEEN_REQUESTS && start_was_missed(request, observation))
        request->stage = UNMARKED;
    if (request->stage == BETWEEN_REQUESTS) {
        slow->counts.ticks_left_out += is_tick(observation);
        return;
    }
    if (request->stage == UNMARKED)
        follow_unmarked(slow, request, observation);
    request->pid = observation->sample.pid;
    request->last_seen = observation->time;
    request->last_epoch_ns = observation->request_epoch_ns;
    if (observation->has_endpoint) {
        request->has_endpoint = true;
        request->labels = observation->sample.labels;
    }
    if (!request->has_endpoint && observation->time - request->start >= slow->threshold_ns) {
        empty(slow, request); /* a command-line script, whose life is no request */
        slow->counts.ticks_left_out += is_tick(observation);
        return;
    }
    release_if_slow(slow, request, observation->time);
    if (request->released) {
        slow->deliver(slow->context, observation);
    } else if (slow->held < MAX_HELD) {
        ARRAY_PUSH(request->held, *observation);
        slow->held++;
    } else {
        slow->counts.ticks_lost += is_tick(observation);
        slow->counts.waits_lost += !is_tick(observation);
    }
}

void slow_forget_thread(struct slow *slow, pid_t tid)
{
    struct request *request = request_of(slow, tid);
    settle(slow, request, request->last_seen, false);
    HASH_DEL(slow->requests, request);
    free_request(request);
}

void slow_flush(struct slow *slow, int64_t now, bool last)
{
    for (struct request *request = slow->requests; request; request = request->hh.next) {
        int64_t known_until = request->stage == MARKED ? now : request->last_seen;
        if (last)
            settle(slow, request, known_until, false);
        else
            release_if_slow(slow, request, known_until);
    }
}

void slow_move(struct slow *slow, struct symbol_copier *copier)
{
    for (struct request *request = slow->requests; request; request = request->hh.next) {
        request->labels = request->has_endpoint ? symbol_copy_labels(copier, request->labels) : 0;
        ARRAY_FOR_EACH (observation, request->held)
            observation_move(observation, copier);
    }
}

struct slow_counts slow_counts(const struct slow *slow)
{
    return slow->counts;
}

const struct slow_request *slow_slowest(const struct slow *slow, size_t *count)
{
    *count = slow->listed;
    return slow->slowest;
}
