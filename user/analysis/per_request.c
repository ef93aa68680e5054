#include "analysis/per_request.h"

#include <math.h>
#include <string.h>

#include "analysis/calls.h"
#include "base/alloc.h"
#include "symbol/labels.h"

/* Weighed counts are kept in parts, so fine that rounding them is no growth. */
#define PARTS_OF_A_COUNT 1000000000

static uint32_t endpoint_id(struct per_request *result, const struct profile *profile,
                            uint32_t labels)
{
    const char *name = symbol_label_value(profile->symbols, labels, label_key(LABEL_ENDPOINT));
    if (!name || !result->is_by_endpoint)
        return 0;
    uint32_t id = intern_blob(&result->names, name, strlen(name));
    if (id == result->endpoints.count)
        ARRAY_PUSH(result->endpoints, (struct endpoint_requests){
                                          .name = INTERNED(struct blob, result->names, id)->bytes});
    return id;
}

/* By label set. Free it. */
static uint32_t *count_requests(struct per_request *result, const struct profile *profile,
                                bool is_before)
{
    uint32_t sets = symbol_sizes(profile->symbols).label_sets;
    uint32_t *ids = xcalloc(sets, sizeof(*ids));
    for (uint32_t labels = 0; labels < sets; labels++)
        ids[labels] = endpoint_id(result, profile, labels);
    PROFILE_FOR_EACH_REQUEST_COUNT (each, profile) {
        struct endpoint_requests *endpoint = &result->endpoints.items[ids[each->labels]];
        *(is_before ? &endpoint->before : &endpoint->after) += each->count;
    }
    return ids;
}

/*
 * An endpoint gets the smaller of its two shares of the requests. So no sample is worth more than
 * its period, and the usual noise is never too small.
 */
static double common_share(const struct endpoint_requests *endpoint, struct values requests)
{
    return MIN((double)endpoint->before / requests.before,
               (double)endpoint->after / requests.after);
}

static struct profile *weigh(const struct per_request *result, const struct profile *profile,
                             const uint32_t *ids, struct values requests, bool is_before)
{
    struct profile *weighed = profile_new_for(profile);
    bool is_fine =
        profile_is_calls(&profile->info) && profile->info.period_ns == 1 && result->is_by_endpoint;
    int parts = is_fine ? PARTS_OF_A_COUNT : 1;
    weighed->info.period_ns = is_fine ? parts : profile->info.period_ns;
    PROFILE_FOR_EACH (each, profile) {
        const struct endpoint_requests *endpoint = &result->endpoints.items[ids[each->labels]];
        if (!endpoint_is_compared(endpoint))
            continue;
        double share = is_before ? (double)endpoint->before / requests.before
                                 : (double)endpoint->after / requests.after;
        double value = (double)each->value * parts * common_share(endpoint, requests) / share;
        struct profile_entry entry = *each;
        entry.value = llround(MIN(value, (double)(INT64_MAX / 2)));
        entry.calls = 0;
        profile_add(weighed, entry);
    }
    return weighed;
}

struct call_count {
    uint32_t endpoint, name; /* the key */
    const char *text;
    int64_t before, after;
};

struct call_counting {
    struct intern_table names, counts;
    const struct profile *profile;
    const uint32_t *ids;
    bool is_before;
};

static void count_call(void *context, const struct call_use *use)
{
    struct call_counting *counting = context;
    if (!use->calls)
        return;
    const char *text = symbol_string(counting->profile->symbols, use->name);
    struct call_count key = {.endpoint = counting->ids[use->entry->labels],
                             .name = intern_blob(&counting->names, text, strlen(text))};
    uint32_t id = intern_record(&counting->counts, &key);
    struct call_count *count = INTERNED(struct call_count, counting->counts, id);
    count->text = text;
    *(counting->is_before ? &count->before : &count->after) += use->calls;
}

static int compare_calls(const void *left, const void *right)
{
    const struct call_change *a = left, *b = right;
    int order =
        ORDER(fabs(b->calls.after - b->calls.before), fabs(a->calls.after - a->calls.before));
    return order ?: strcmp(a->endpoint->name, b->endpoint->name) ?: strcmp(a->name, b->name);
}

static void add_call_change(struct per_request *result, const struct call_count *count)
{
    const struct endpoint_requests *endpoint = &result->endpoints.items[count->endpoint];
    if (!endpoint_is_compared(endpoint) ||
        (__int128)count->before * endpoint->after == (__int128)count->after * endpoint->before)
        return;
    struct values calls = {(double)count->before / (double)endpoint->before,
                           (double)count->after / (double)endpoint->after};
    if (!result->has_cut_requests ||
        fabs(calls.after - calls.before) >= NOISE_OF_CUT_REQUESTS * calls.before)
        ARRAY_PUSH(result->calls, (struct call_change){endpoint, count->text, calls});
}

static void compare_counts_of_calls(struct per_request *result, const struct profile *profiles[2],
                                    uint32_t *ids[2])
{
    struct call_counting counting = {
        .names = intern_table_of_blobs(),
        .counts =
            intern_table_of_records(sizeof(struct call_count), offsetof(struct call_count, text))};
    for (int side = 0; side < 2; side++) {
        counting.profile = profiles[side];
        counting.ids = ids[side];
        counting.is_before = side == 0;
        calls_visit(profiles[side], count_call, &counting);
        result->lacks_calls |= calls_certainty(profiles[side]) != CALLS_EXACT;
    }
    for (uint32_t id = 1; id < counting.counts.count; id++)
        add_call_change(result, INTERNED(struct call_count, counting.counts, id));
    ARRAY_SORT(result->calls, compare_calls);
    intern_table_free(&counting.names);
    intern_table_free(&counting.counts);
}

bool profile_has_cut_requests(const struct profile *profile)
{
    return profile->info.requests != REQUESTS_WHOLE && !profile->info.whole_runs;
}

int per_request_compare(struct per_request *result, const struct profile *before,
                        const struct profile *after, struct comparison *comparison,
                        struct error *error)
{
    *result = (struct per_request){
        .is_by_endpoint = MIN(before->info.requests, after->info.requests) == REQUESTS_WHOLE,
        .names = intern_table_of_blobs(),
        .counts_calls =
            calls_certainty(before) != CALLS_UNKNOWN && calls_certainty(after) != CALLS_UNKNOWN,
        .has_cut_requests = profile_has_cut_requests(before) || profile_has_cut_requests(after)};
    ARRAY_PUSH(result->endpoints, (struct endpoint_requests){.name = ""});
    uint32_t *ids[] = {count_requests(result, before, true), count_requests(result, after, false)};
    struct values requests = {0};
    ARRAY_FOR_EACH (endpoint, result->endpoints) {
        requests.before += endpoint_is_compared(endpoint) ? (double)endpoint->before : 0;
        requests.after += endpoint_is_compared(endpoint) ? (double)endpoint->after : 0;
    }
    if (requests.before > 0) {
        result->before = weigh(result, before, ids[0], requests, true);
        result->after = weigh(result, after, ids[1], requests, false);
        *comparison = (struct comparison){.before = result->before,
                                          .after = result->after,
                                          .basis = BASIS_REQUESTS,
                                          .scale = requests.after / requests.before};
        ARRAY_FOR_EACH (endpoint, result->endpoints)
            comparison->requests += common_share(endpoint, requests) * requests.after;
        if (result->counts_calls)
            compare_counts_of_calls(result, (const struct profile *[]){before, after}, ids);
    }
    free(ids[0]);
    free(ids[1]);
    if (requests.before > 0)
        return 0;
    return FAIL(error, ENODATA,
                "no endpoint has requests in both profiles; send the same requests in both runs, "
                "or leave out --per request");
}

void per_request_free(struct per_request *result)
{
    profile_free(result->before);
    profile_free(result->after);
    ARRAY_FREE(result->calls);
    ARRAY_FREE(result->endpoints);
    intern_table_free(&result->names);
}
