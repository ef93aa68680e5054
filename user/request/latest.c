#include "request/latest.h"

#include "base/clock.h"
#include "base/hash.h"
#include "request/facts.h"
#include "request/store.h"

/* Files may be read in any order, so the ends of requests long enough to have hung are kept. */
#define MAY_HAVE_HUNG_NS NS_PER_S
#define MAX_ENDED 65536

struct held {
    UT_hash_handle hh;
    struct request_key key;
    struct request_record request; /* with a store of its own */
    size_t bytes;
};

struct ended {
    UT_hash_handle hh;
    struct request_key key;
};

struct latest {
    struct request_sink next;
    struct held *held; /* both oldest first */
    struct ended *ended;
    size_t bytes;
};

struct latest *latest_new(struct request_sink next)
{
    struct latest *latest = xcalloc(1, sizeof(*latest));
    latest->next = next;
    return latest;
}

static void forget(struct latest *latest, struct held *held)
{
    HASH_DEL(latest->held, held);
    latest->bytes -= held->bytes;
    symbols_release(held->request.symbols);
    ARRAY_FREE(held->request.events);
    free(held);
}

static void pass_oldest(struct latest *latest)
{
    latest->next.take(latest->next.context, &latest->held->request);
    forget(latest, latest->held);
}

static void hold(struct latest *latest, const struct request_record *request)
{
    while (HASH_COUNT(latest->held) >= MAX_UNFINISHED || latest->bytes > 2 * MAX_UNFINISHED_BYTES)
        pass_oldest(latest);
    struct request_record bare = request_without_detail(request);
    struct request_store store = request_store_new();
    struct held *held = xcalloc(1, sizeof(*held));
    held->key = request_key(request);
    held->request =
        request_store_copy(&store, latest->bytes < MAX_UNFINISHED_BYTES ? request : &bare);
    held->bytes = symbols_bytes(symbols_retain(store.symbols)) +
                  held->request.events.capacity * sizeof(struct request_event);
    request_store_free(&store);
    latest->bytes += held->bytes;
    HASH_ADD(hh, latest->held, key, sizeof(held->key), held);
}

static void note_end(struct latest *latest, struct request_key key)
{
    struct ended *ended = latest->ended;
    if (HASH_COUNT(latest->ended) == MAX_ENDED)
        HASH_DEL(latest->ended, ended);
    else
        ended = xcalloc(1, sizeof(*ended));
    ended->key = key;
    HASH_ADD(hh, latest->ended, key, sizeof(key), ended);
}

void latest_take(struct latest *latest, const struct request_record *request)
{
    struct request_key key = request_key(request);
    struct held *held;
    struct ended *ended;
    HASH_FIND(hh, latest->held, &key, sizeof(key), held);
    HASH_FIND(hh, latest->ended, &key, sizeof(key), ended);
    if (request->is_unfinished &&
        (ended || (held && held->request.duration_ns > request->duration_ns)))
        return;
    if (held)
        forget(latest, held);
    if (request->is_unfinished) {
        hold(latest, request);
        return;
    }
    if (!ended && request->duration_ns >= MAY_HAVE_HUNG_NS)
        note_end(latest, key);
    latest->next.take(latest->next.context, request);
}

void latest_finish(struct latest *latest)
{
    while (latest->held)
        pass_oldest(latest);
    HASH_RELEASE_ALL(latest->ended, free);
    free(latest);
}
