#include "request/facts.h"

#include "symbol/labels.h"

struct request_key request_key(const struct request_record *request)
{
    return (struct request_key){request->start_epoch_ns, request->pid, request->tid};
}

bool request_has_failed(const struct request_record *request)
{
    return request->failure != FAILURE_NONE || request->status / 100 == 5;
}

const char *request_name(const struct request_record *request)
{
    if (request->endpoint)
        return symbol_string(request->symbols, request->endpoint);
    return symbol_label_value(request->symbols, request->labels, label_key(LABEL_SCRIPT))
               ?: NO_ENDPOINT;
}

struct request_record request_uncapped(const struct request_record *request)
{
    struct request_record named = *request;
    if (request->uncapped_endpoint)
        named.endpoint = symbol_intern_text(request->symbols, request->uncapped_endpoint);
    named.uncapped_endpoint = NULL;
    return named;
}

bool request_has_all_calls(const struct request_record *request)
{
    return request->are_calls_exact && !request->dropped_events;
}

int64_t request_event_weight(const struct request_event *event)
{
    int shift = MIN(event->thinning, 62);
    int64_t ns = MAX(event->ns, 0);
    return ns > INT64_MAX >> shift ? INT64_MAX : ns << shift;
}

void add_time(int64_t *total_ns, int64_t ns)
{
    if (__builtin_add_overflow(*total_ns, ns, total_ns))
        *total_ns = INT64_MAX;
}
