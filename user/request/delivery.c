/* The last step before the sink. Only what gets this far takes a place among the endpoints. */
#include "base/clock.h"
#include "request/state.h"
#include "symbol/labels.h"

/* A request this long is no scanner's 404. */
#define NOTABLE_REQUEST_NS (100 * NS_PER_MS)

static void ask_for_place(struct requests *requests, struct request_thread *thread)
{
    const struct request *request = &thread->request;
    struct request_cache *cache = &thread->cache;
    bool is_notable = request->is_slow || request->record.failure ||
                      request->seen_ns - request->start_ns >= NOTABLE_REQUEST_NS;
    if (cache->place != PLACE_UNASKED && (cache->place != PLACE_REFUSED_WHILE_SHORT || !is_notable))
        return;
    if (endpoints_admit(requests->endpoints, request->endpoint, is_notable, request->seen_ns))
        cache->place = PLACE_GIVEN;
    else
        cache->place = is_notable ? PLACE_REFUSED : PLACE_REFUSED_WHILE_SHORT;
    cache->generation = 0;
}

const char *request_endpoint_label(struct requests *requests, struct request_thread *thread)
{
    ask_for_place(requests, thread);
    return thread->cache.place == PLACE_GIVEN ? thread->request.endpoint : OTHER_ENDPOINTS;
}

static uint32_t add_trace(const struct request *request, const struct sample *sample,
                          uint32_t labels)
{
    struct symbols *symbols = sample->symbols;
    if (!request->is_traced || !symbols_has_room(symbols, sample->lineage))
        return labels;
    labels = symbol_add_label(symbols, labels, TRACE_ID_KEY, request->record.trace_id);
    return symbol_add_label(symbols, labels, SPAN_ID_KEY, request->record.span_id);
}

uint32_t request_labels(struct requests *requests, struct request_thread *thread,
                        const struct sample *sample)
{
    struct request_cache *cache = &thread->cache;
    const char *name = request_endpoint_label(requests, thread);
    uint32_t generation = symbols_generation(sample->symbols);
    if (cache->generation != generation || cache->plain_labels != sample->labels) {
        cache->generation = generation;
        cache->plain_labels = sample->labels;
        cache->labels =
            symbol_add_label(sample->symbols, sample->labels, label_key(LABEL_ENDPOINT), name);
        cache->labels = add_trace(&thread->request, sample, cache->labels);
    }
    return cache->labels;
}

void requests_lose(struct requests *requests, const struct sample *sample, enum tally_counter cause)
{
    if (sample->is_call)
        requests->tally->calls.lost++;
    else
        requests->tally->counts[sample_is_tick(sample) ? cause : TALLY_LOST_WAITS]++;
}

void request_deliver(struct requests *requests, struct request_thread *thread, struct sample sample)
{
    bool is_tick = sample_is_tick(&sample);
    if (requests_are_enough(requests)) {
        requests->tally->counts[TALLY_FILTERED] += is_tick;
        return;
    }
    bool is_labelled = requests->options.read_heap &&
                       symbol_label_value(sample.symbols, sample.labels, label_key(LABEL_ENDPOINT));
    if (thread->request.endpoint && requests->options.label_endpoints && requests->sink.take &&
        !is_labelled)
        sample.labels = request_labels(requests, thread, &sample);
    if (!requests->sink.take || requests->sink.take(requests->sink.context, &sample,
                                                    sample.request ? &thread->request : NULL)) {
        requests->delivered += !sample.is_call;
        requests->tally->calls.kept += sample.is_call;
        requests->tally->counts[TALLY_KEPT] += is_tick;
        requests->tally->counts[TALLY_WAITS] +=
            sample.state != THREAD_RUNNING && !sample.is_continued;
    } else {
        requests_lose(requests, &sample, TALLY_LOST_PROFILE_FULL);
    }
}

bool requests_are_enough(const struct requests *requests)
{
    return requests->options.limit && requests->delivered >= requests->options.limit;
}
