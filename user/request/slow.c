/* --slower-than: holds each request's samples until it is known how long the request takes. */
#include "request/state.h"

static void let_go(struct requests *requests, struct request_thread *thread)
{
    struct request *request = &thread->request;
    ARRAY_FOR_EACH (sample, request->held) {
        if (request->is_slow)
            request_deliver(requests, thread, *sample);
        else
            requests->tally->counts[TALLY_FILTERED] += sample_is_tick(sample);
    }
    requests->held -= request->held.count;
    ARRAY_FREE(request->held);
}

static bool has_lasted(const struct requests *requests, const struct request *request)
{
    return request->seen_ns - request->start_ns >= requests->options.slower_than_ns;
}

void slow_review(struct requests *requests, struct request_thread *thread)
{
    struct request *request = &thread->request;
    if (!requests->options.slower_than_ns || !has_lasted(requests, request))
        return;
    /* With no endpoint it is a command-line script, whose life is no request. */
    request->is_slow = request->endpoint && thread->cache.is_wanted;
    let_go(requests, thread);
}

void slow_filter(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample)
{
    struct request *request = &thread->request;
    uint64_t *counts = requests->tally->counts;
    slow_review(requests, thread);
    if (!requests->options.slower_than_ns || request->is_slow) {
        request_deliver(requests, thread, *sample);
    } else if (!request->id || has_lasted(requests, request)) {
        counts[TALLY_FILTERED] += sample_is_tick(sample);
    } else if (requests->held < MAX_HELD) {
        ARRAY_PUSH(request->held, *sample);
        requests->held++;
    } else {
        requests_lose(requests, sample, TALLY_LOST_HELD_TOO_MANY);
    }
}

static void list(struct slow_requests *slow, const struct request *request, bool finished)
{
    int64_t ns = request->seen_ns - request->start_ns;
    size_t place = slow->listed++;
    for (; place && slow->slowest[place - 1].ns < ns; place--)
        slow->slowest[place] = slow->slowest[place - 1];
    slow->slowest[place] = (struct slow_request){.ns = ns,
                                                 .pid = request->pid,
                                                 .finished = finished,
                                                 .endpoint = xstrdup(request->endpoint)};
    if (slow->listed > SLOWEST_LISTED)
        free(slow->slowest[--slow->listed].endpoint);
    slow->total++;
}

void slow_settle(struct requests *requests, struct request_thread *thread, bool finished)
{
    slow_review(requests, thread);
    if (thread->request.is_slow)
        list(&requests->slow, &thread->request, finished);
    let_go(requests, thread);
}
