#include "analysis/traffic.h"

#include "analysis/cause.h"
#include "base/text.h"
#include "request/endpoints.h"
#include "request/facts.h"
#include "symbol/markers.h"

/* Of a text that is kept. With the limits on rows, this bounds the memory. */
#define MAX_TEXT_BYTES 2048

static size_t kept_size(const char *text)
{
    size_t size = strnlen(text, MAX_TEXT_BYTES);
    while (size && (text[size] & 0xc0) == 0x80) /* the middle of a character */
        size--;
    return size;
}

static char *keep(const char *text)
{
    return xmemdup(text, kept_size(text));
}

#define FIND(table, text, found) HASH_FIND(hh, table, text, kept_size(text), found)

static struct endpoint_totals *totals_of(struct traffic *traffic, const char *name)
{
    struct endpoint_totals *totals;
    FIND(traffic->endpoints, name, totals);
    if (!totals && HASH_COUNT(traffic->endpoints) >= MAX_TRAFFIC_ENDPOINTS) {
        traffic->in_other_endpoints++;
        name = OTHER_ENDPOINTS;
        FIND(traffic->endpoints, name, totals);
    }
    if (!totals) {
        totals = xcalloc(1, sizeof(*totals));
        totals->name = keep(name);
        HASH_ADD_STR(traffic->endpoints, name, totals);
    }
    return totals;
}

static void add_to_endpoint(struct endpoint_totals *totals, const struct activities *activities,
                            const struct request_record *request)
{
    durations_add(&totals->durations, request->duration_ns);
    totals->failures += request_has_failed(request);
    totals->approximate += request->is_approximate;
    totals->unfinished += request->is_unfinished;
    totals->lacking_calls += !request_has_all_calls(request);
    totals->answered_early += request->client_ns > 0;
    totals->peak_bytes = MAX(totals->peak_bytes, request->peak_bytes);
    add_time(&totals->total_ns, request->duration_ns);
    add_time(&totals->client_ns, request->client_ns ?: request->duration_ns);
    add_time(&totals->cpu_ns, request->cpu_ns);
    add_time(&totals->blocked_ns, request->blocked_ns);
    add_time(&totals->runnable_ns, request->runnable_ns);
    ARRAY_FOR_EACH (id, activities->met)
        if (ACTIVITY(activities, *id)->is_query)
            totals->queries += ACTIVITY(activities, *id)->count;
}

static struct notable notable_of(const struct request_record *request, const struct buffer *cause)
{
    struct notable notable = {.request = *request,
                              .name = keep(request_name(request)),
                              .cause = keep(buffer_text(cause))};
    notable.request.symbols = NULL;
    memset(&notable.request.events, 0, sizeof(notable.request.events));
    return notable;
}

static void notable_free(struct notable *notable)
{
    free(notable->name);
    free(notable->cause);
}

static void add_if_slow(struct traffic *traffic, struct activities *activities,
                        const struct request_record *request)
{
    size_t place = traffic->slowest.count;
    while (place && traffic->slowest.items[place - 1].request.duration_ns < request->duration_ns)
        place--;
    if (place >= traffic->rows)
        return;
    if (traffic->slowest.count == traffic->rows)
        notable_free(&traffic->slowest.items[--traffic->slowest.count]);
    struct buffer cause = {0};
    cause_append_largest(&cause, activities, request);
    ARRAY_RESERVE(traffic->slowest, traffic->slowest.count + 1);
    struct notable *at = traffic->slowest.items + place;
    memmove(at + 1, at, (traffic->slowest.count++ - place) * sizeof(*at));
    *at = notable_of(request, &cause);
    buffer_free(&cause);
}

static void add_failure(struct traffic *traffic, struct activities *activities,
                        const struct request_record *request)
{
    struct buffer cause = {0}, key = {0};
    cause_append_failure(&cause, activities, request);
    buffer_printf(&key, "%d\n%s\n%s", request->status, request_name(request), buffer_text(&cause));
    struct failure_kind *kind;
    FIND(traffic->failure_kinds, key.data, kind);
    if (!kind && HASH_COUNT(traffic->failure_kinds) < MAX_FAILURE_KINDS) {
        kind = xcalloc(1, sizeof(*kind));
        kind->key = keep(key.data);
        HASH_ADD_STR(traffic->failure_kinds, key, kind);
    }
    traffic->failures++;
    if (kind &&
        (!kind->count++ || request->start_epoch_ns >= kind->latest.request.start_epoch_ns)) {
        if (!cause.size)
            cause_append_largest(&cause, activities, request);
        notable_free(&kind->latest);
        kind->latest = notable_of(request, &cause);
    }
    buffer_free(&cause);
    buffer_free(&key);
}

static void add_repeat(struct traffic *traffic, const struct activity *activity,
                       const struct request_record *request)
{
    struct buffer call = {0};
    activity_append(&call, request->symbols, activity);
    struct repeat *repeat;
    FIND(traffic->repeats, call.data, repeat);
    if (!repeat && HASH_COUNT(traffic->repeats) < MAX_REPEATS) {
        repeat = xcalloc(1, sizeof(*repeat));
        repeat->call = keep(call.data);
        repeat->marker_size = kept_size(symbol_string(request->symbols, activity->name));
        HASH_ADD_STR(traffic->repeats, call, repeat);
    }
    buffer_free(&call);
    traffic->unlisted_repeats += !repeat;
    if (!repeat)
        return;
    repeat->requests++;
    repeat->calls += activity->count;
    repeat->is_at_least |= !request_has_all_calls(request);
    add_time(&repeat->ns, activity->ns);
    if (activity->count > repeat->most) {
        repeat->most = activity->count;
        free(repeat->endpoint);
        repeat->endpoint = keep(request_name(request));
    }
}

void traffic_add(struct traffic *traffic, struct activities *activities,
                 const struct request_record *request)
{
    if (!traffic->requests++ || request->start_epoch_ns < traffic->first_epoch_ns)
        traffic->first_epoch_ns = request->start_epoch_ns;
    traffic->last_epoch_ns =
        MAX(traffic->last_epoch_ns, request->start_epoch_ns + request->duration_ns);
    traffic->approximate += request->is_approximate;
    traffic->unfinished += request->is_unfinished;
    traffic->lacking_calls += !request_has_all_calls(request);
    traffic->dropped_events += request->dropped_events;
    traffic->with_dropped_events += request->dropped_events > 0;
    add_to_endpoint(totals_of(traffic, request_name(request)), activities, request);
    add_if_slow(traffic, activities, request);
    if (request_has_failed(request))
        add_failure(traffic, activities, request);
    ARRAY_FOR_EACH (id, activities->met) {
        const struct activity *activity = ACTIVITY(activities, *id);
        /* The calls past the cap on shapes share a marker, but no shape. */
        if (activity->is_call && activity->count > REPEATED_PAST &&
            !text_ends_with(symbol_string(request->symbols, activity->name), " " OTHER_CALLS "]"))
            add_repeat(traffic, activity, request);
    }
}

static int busiest_first(const struct endpoint_totals *a, const struct endpoint_totals *b)
{
    return ORDER(b->total_ns, a->total_ns) ?: strcmp(a->name, b->name);
}

static int commonest_first(const struct failure_kind *a, const struct failure_kind *b)
{
    return ORDER(b->count, a->count) ?: strcmp(a->key, b->key);
}

static int costliest_first(const struct repeat *a, const struct repeat *b)
{
    return ORDER(b->ns, a->ns) ?: ORDER(b->calls, a->calls) ?: strcmp(a->call, b->call);
}

void traffic_sort(struct traffic *traffic)
{
    HASH_SORT(traffic->endpoints, busiest_first);
    HASH_SORT(traffic->failure_kinds, commonest_first);
    HASH_SORT(traffic->repeats, costliest_first);
}

static void free_totals(struct endpoint_totals *totals)
{
    durations_free(&totals->durations);
    free(totals->name);
    free(totals);
}

static void free_failure_kind(struct failure_kind *kind)
{
    notable_free(&kind->latest);
    free(kind->key);
    free(kind);
}

static void free_repeat(struct repeat *repeat)
{
    free(repeat->call);
    free(repeat->endpoint);
    free(repeat);
}

void traffic_free(struct traffic *traffic)
{
    HASH_RELEASE_ALL(traffic->endpoints, free_totals);
    HASH_RELEASE_ALL(traffic->failure_kinds, free_failure_kind);
    HASH_RELEASE_ALL(traffic->repeats, free_repeat);
    ARRAY_FOR_EACH (notable, traffic->slowest)
        notable_free(notable);
    ARRAY_FREE(traffic->slowest);
}
