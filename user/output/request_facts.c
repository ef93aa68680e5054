#include "output/request_facts.h"

#include "analysis/cause.h"

static void set_text(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, json_string(text));
}

static void set_number(json_t *object, const char *key, int64_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer(number));
}

static json_t *error_of(const struct request_record *request)
{
    json_t *error = json_object();
    set_text(error, "kind", failure_name(request->failure));
    set_text(error, "class", symbol_string(request->symbols, request->failure_class));
    set_text(error, "file", symbol_string(request->symbols, request->failure_file));
    set_number(error, "line", request->failure_line);
    set_number(error, "signal", request->signal);
    return error;
}

json_t *request_rare_facts(const struct request_record *request)
{
    json_t *facts = json_object();
    if (request->failure)
        json_object_set_new(facts, "error", error_of(request));
    set_number(facts, "client_ns", request->client_ns);
    set_text(facts, "trace_id", request->trace_id);
    set_text(facts, "span_id", request->span_id);
    set_text(facts, "request_id", request->request_id);
    if (request->is_unfinished)
        json_object_set_new(facts, "unfinished", json_true());
    if (request->is_approximate)
        json_object_set_new(facts, "approximate", json_true());
    set_number(facts, "dropped_events", request->dropped_events);
    return facts;
}
