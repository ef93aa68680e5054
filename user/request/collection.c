#include "request/collection.h"

#include "request/facts.h"

struct request_collection request_collection_new(struct collection_limits limits)
{
    return (struct request_collection){.limits = limits, .store = request_store_new()};
}

void request_collection_free(struct request_collection *collection)
{
    ARRAY_FOR_EACH (request, collection->requests)
        ARRAY_FREE(request->events);
    ARRAY_FREE(collection->requests);
    request_store_free(&collection->store);
}

static int most_notable_first(const void *left, const void *right)
{
    const struct request_record *a = left, *b = right;
    return ORDER(request_has_failed(b) || b->is_unfinished,
                 request_has_failed(a) || a->is_unfinished)
               ?: ORDER(b->duration_ns, a->duration_ns);
}

/* Copies what is to stay into a new store, up to three quarters of each limit. */
static void shed(struct request_collection *collection)
{
    const struct collection_limits *limits = &collection->limits;
    struct request_store store = request_store_new();
    size_t kept = 0, events = 0;
    ARRAY_SORT(collection->requests, most_notable_first);
    ARRAY_FOR_EACH (place, collection->requests) {
        struct request_record old = *place, bare = request_without_detail(&old);
        size_t bytes = symbols_bytes(store.symbols);
        if (kept < limits->requests / 4 * 3 && bytes < limits->symbol_bytes / 4 * 3) {
            bool has_room = events + old.events.count <= limits->events / 4 * 3 &&
                            bytes < limits->symbol_bytes / 2;
            collection->stripped += !has_room && old.events.count;
            collection->requests.items[kept] = request_store_copy(&store, has_room ? &old : &bare);
            events += collection->requests.items[kept++].events.count;
        }
        ARRAY_FREE(old.events);
    }
    collection->left_out += collection->requests.count - kept;
    collection->requests.count = kept;
    collection->events = events;
    request_store_free(&collection->store);
    collection->store = store;
}

void request_collection_add(struct request_collection *collection,
                            const struct request_record *request)
{
    struct request_record copy = request_store_copy(&collection->store, request);
    ARRAY_PUSH(collection->requests, copy);
    collection->events += copy.events.count;
    if (collection->requests.count > collection->limits.requests ||
        collection->events > collection->limits.events ||
        symbols_bytes(collection->store.symbols) > collection->limits.symbol_bytes)
        shed(collection);
}

static int earliest_first(const void *left, const void *right)
{
    const struct request_record *a = left, *b = right;
    return ORDER(a->start_epoch_ns, b->start_epoch_ns) ?: ORDER(a->tid, b->tid);
}

void request_collection_sort(struct request_collection *collection)
{
    ARRAY_SORT(collection->requests, earliest_first);
}
