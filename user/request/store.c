#include "request/store.h"

#include "base/alloc.h"

struct request_store request_store_new(void)
{
    return (struct request_store){.symbols = symbols_new()};
}

void request_store_free(struct request_store *store)
{
    symbol_copier_free(store->copier);
    symbols_release(store->symbols);
    *store = (struct request_store){0};
}

struct request_record request_without_detail(const struct request_record *request)
{
    struct request_record bare = *request;
    bare.dropped_events = MIN(request->dropped_events + request->events.count, UINT32_MAX);
    bare.events.items = NULL;
    bare.events.count = bare.events.capacity = 0;
    return bare;
}

struct request_record request_store_copy(struct request_store *store,
                                         const struct request_record *request)
{
    if (store->generation != symbols_generation(request->symbols)) {
        symbol_copier_free(store->copier);
        store->copier = symbol_copier_new(store->symbols, request->symbols);
        store->generation = symbols_generation(request->symbols);
    }
    struct request_record copy = request_without_detail(request);
    copy.symbols = store->symbols;
    copy.uncapped_endpoint = NULL;
    uint32_t *texts[] = {&copy.endpoint, &copy.failure_class, &copy.failure_file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = symbol_intern_text(store->symbols, symbol_string(request->symbols, *texts[i]));
    copy.labels = symbol_copy_labels(store->copier, request->labels);
    copy.last_stack = symbol_copy_stack(store->copier, request->last_stack);

    size_t most_bytes = symbols_bytes(store->symbols) + MAX_REQUEST_SYMBOL_BYTES;
    copy.events.capacity = MIN(request->events.count, MAX_REQUEST_EVENTS);
    if (copy.events.capacity)
        copy.events.items = xcalloc(copy.events.capacity, sizeof(*copy.events.items));
    while (copy.events.count < copy.events.capacity && symbols_bytes(store->symbols) < most_bytes) {
        struct request_event event = request->events.items[copy.events.count];
        event.stack = symbol_copy_stack(store->copier, event.stack);
        copy.events.items[copy.events.count++] = event;
    }
    copy.dropped_events -= copy.events.count;
    return copy;
}
