#include "agent/keeper.h"

#include "base/clock.h"
#include "request/endpoints.h"

/* The p99 is that of the last 1,000 to 2,000 requests, mostly. */
#define RECENT_REQUESTS 2000
#define FEWEST_FOR_P99 100
#define P99_EVERY 25
#define FAR_PAST_P99 4
#define FIRST_ORDINARY 3
/* A flood may spend this much of max_rate at once, and one endpoint has only a share of that. */
#define BURST_NS (30 * NS_PER_S)
#define ENDPOINT_SHARE_DIVISOR 4
#define MAX_HANGING 8192

const int64_t duration_buckets_ms[DURATION_BUCKETS] = {5,    10,   25,   50,    100,   250,  500,
                                                       1000, 2500, 5000, 10000, 30000, 60000};

/* A request that was kept while it went on. */
struct hanging {
    UT_hash_handle hh;
    struct request_key key;
    int64_t kept_at_ns; /* of its duration */
};

const char *keep_reason_name(enum keep_reason reason)
{
    static const char *const names[KEEP_REASONS] = {"failed", "hanging", "slow", "tail",
                                                    "ordinary"};
    return names[reason];
}

static struct watched_endpoint *endpoint_of(struct keeper *keeper, const char *name)
{
    struct watched_endpoint *endpoint, *others;
    HASH_FIND_STR(keeper->endpoints, name, endpoint);
    if (endpoint)
        return endpoint;
    HASH_FIND_STR(keeper->endpoints, OTHER_ENDPOINTS, others);
    if (HASH_COUNT(keeper->endpoints) - (others != NULL) >= keeper->max_endpoints) {
        if (others)
            return others;
        name = OTHER_ENDPOINTS;
    }
    endpoint = xcalloc(1, sizeof(*endpoint));
    endpoint->name = xstrdup(name);
    HASH_ADD_STR(keeper->endpoints, name, endpoint);
    return endpoint;
}

static void add_to_recent(struct watched_endpoint *endpoint, int64_t ns)
{
    endpoint->recent[duration_bin(ns, RECENT_BITS)]++;
    if (++endpoint->recent_count == RECENT_REQUESTS) {
        endpoint->recent_count = 0;
        for (size_t bin = 0; bin < COUNT_OF(endpoint->recent); bin++)
            endpoint->recent_count += endpoint->recent[bin] /= 2;
    }
    if (endpoint->requests < FEWEST_FOR_P99 || endpoint->requests % P99_EVERY)
        return;
    unsigned bin = COUNT_OF(endpoint->recent) - 1;
    for (int above = endpoint->recent_count / 100; bin && (above -= endpoint->recent[bin]) >= 0;)
        bin--;
    endpoint->p99_ns = duration_bin_end(bin, RECENT_BITS);
}

static void count(struct watched_endpoint *endpoint, const struct request_record *request)
{
    endpoint->requests++;
    endpoint->failures += request_has_failed(request);
    endpoint->seconds += (double)request->duration_ns / NS_PER_S;
    size_t bucket = 0;
    while (bucket < DURATION_BUCKETS &&
           request->duration_ns > duration_buckets_ms[bucket] * NS_PER_MS)
        bucket++;
    if (bucket < DURATION_BUCKETS)
        endpoint->buckets[bucket]++;
    add_to_recent(endpoint, request->duration_ns);
}

static enum keep_reason reason_for(const struct keeper *keeper,
                                   const struct watched_endpoint *endpoint,
                                   const struct request_record *request)
{
    int64_t ns = request->duration_ns, p99_ns = endpoint->p99_ns ?: INT64_MAX;
    if (request->is_unfinished)
        return KEEP_HANGING;
    if (request_has_failed(request))
        return KEEP_FAILED;
    if (ns >= keeper->config.slower_than_ns || ns / FAR_PAST_P99 > p99_ns)
        return KEEP_SLOW;
    return ns > p99_ns ? KEEP_TAIL : KEEP_ORDINARY;
}

/*
 * Keeping a request costs time, which may be paid some way ahead. Each reason has its own account,
 * so a flood of one kind leaves room for the others.
 */
static bool pay(struct keeper *keeper, struct watched_endpoint *endpoint, enum keep_reason reason,
                int64_t now_ns)
{
    bool is_ordinary = reason == KEEP_ORDINARY;
    int64_t cost_ns = NS_PER_S / keeper->config.max_rate;
    int64_t own_cost_ns =
        is_ordinary ? keeper->config.ordinary_every_ns : ENDPOINT_SHARE_DIVISOR * cost_ns;
    int64_t all_ns = MAX(keeper->paid_until_ns[reason], now_ns) + cost_ns,
            own_ns = MAX(endpoint->paid_until_ns[reason], now_ns) + own_cost_ns;
    if (all_ns - now_ns > BURST_NS ||
        own_ns - now_ns > (is_ordinary ? FIRST_ORDINARY * own_cost_ns : BURST_NS))
        return false;
    keeper->paid_until_ns[reason] = all_ns;
    endpoint->paid_until_ns[reason] = own_ns;
    return true;
}

static void note_hanging(struct keeper *keeper, struct hanging *hanging,
                         const struct request_record *request)
{
    if (!hanging) {
        hanging = keeper->hanging;
        if (HASH_COUNT(keeper->hanging) == MAX_HANGING)
            HASH_DEL(keeper->hanging, hanging);
        else
            hanging = xcalloc(1, sizeof(*hanging));
        hanging->key = request_key(request);
        HASH_ADD(hh, keeper->hanging, key, sizeof(hanging->key), hanging);
    }
    hanging->kept_at_ns = request->duration_ns;
}

bool keeper_take(struct keeper *keeper, const struct request_record *request, int64_t now_ns)
{
    struct watched_endpoint *endpoint =
        endpoint_of(keeper, request->endpoint ? symbol_string(request->symbols, request->endpoint)
                                              : NO_ENDPOINT);
    enum keep_reason reason = reason_for(keeper, endpoint, request);
    endpoint->used_ns = now_ns;
    if (!request->is_unfinished)
        count(endpoint, request);

    struct request_key key = request_key(request);
    struct hanging *hanging;
    HASH_FIND(hh, keeper->hanging, &key, sizeof(key), hanging);
    if (hanging && !request->is_unfinished) {
        /* Whatever the rate, or the folder would show it as hanging for ever. */
        HASH_DEL(keeper->hanging, hanging);
        free(hanging);
        keeper->kept[MIN(reason, KEEP_SLOW)]++;
        return true;
    }
    /* Each record of it repeats all its events, so they come ever more seldom. */
    if (hanging && request->duration_ns < hanging->kept_at_ns + hanging->kept_at_ns / 2)
        return false;
    if (!pay(keeper, endpoint, reason, now_ns)) {
        keeper->over_rate += reason <= KEEP_SLOW;
        return false;
    }
    if (request->is_unfinished)
        note_hanging(keeper, hanging, request);
    keeper->kept[reason]++;
    return true;
}

void keeper_forget(struct keeper *keeper, int64_t ns)
{
    struct watched_endpoint *endpoint, *next;
    HASH_ITER (hh, keeper->endpoints, endpoint, next) {
        if (endpoint->used_ns >= ns)
            continue;
        HASH_DEL(keeper->endpoints, endpoint);
        free(endpoint->name);
        free(endpoint);
    }
    if (ns == INT64_MAX)
        HASH_RELEASE_ALL(keeper->hanging, free);
}
