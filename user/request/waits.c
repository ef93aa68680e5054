/* A wait's stack comes when it begins, and its length when it ends or is found to go on. */
#include "request/state.h"

void wait_begin(struct wait *wait, const struct sample *sample, uint8_t thinning)
{
    /* Of two readings of one wait, the one that stands for fewer others counts. */
    if (wait->since_ns != sample->time_ns || thinning < wait->thinning)
        *wait = (struct wait){.sample = *sample, .since_ns = sample->time_ns, .thinning = thinning};
}

void wait_report(struct requests *requests, struct request_thread *thread, int64_t until_ns)
{
    struct wait *wait = &thread->wait;
    if (!wait->since_ns || until_ns <= wait->sample.time_ns)
        return;
    wait->sample.ns = (int64_t)((uint64_t)(until_ns - wait->sample.time_ns) << wait->thinning);
    wait->sample.time_ns = until_ns;
    thread->request.seen_ns = MAX(thread->request.seen_ns, until_ns);
    slow_filter(requests, thread, &wait->sample);
    wait->sample.is_continued = true;
}
