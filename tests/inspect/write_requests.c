/*
 * write_requests page|trace [TITLE] writes the requests on stdin, which tests/harness/scripted.py
 * gives as lines of JSON. A line that is an array is a stack; these are numbered from 1.
 */
#include <jansson.h>
#include <string.h>

#include "output/chrome_trace.h"
#include "output/requests_page.h"

static struct symbols *symbols;
static ARRAY(uint32_t) stacks;

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static uint32_t text_id(const json_t *object, const char *key)
{
    return symbol_intern_text(symbols, text(object, key));
}

static uint32_t read_stack(const json_t *frames)
{
    uint32_t stack = 0;
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *given = json_array_get(frames, i);
        struct symbol_function function = {.name = text_id(given, "name"),
                                           .file = text_id(given, "file"),
                                           .kind = number(given, "kind")};
        struct symbol_frame frame = {.function = symbol_intern_function(symbols, function),
                                     .line = number(given, "line")};
        stack = symbol_intern_stack(symbols, stack, symbol_intern_frame(symbols, frame));
    }
    return stack;
}

static struct request_record read_request(const json_t *given)
{
    struct request_record request = {
        .symbols = symbols,
        .endpoint = text_id(given, "endpoint"),
        .labels = symbol_add_label(symbols, 0, "pool", text(given, "pool")),
        .pid = (pid_t)number(given, "pid"),
        .tid = (pid_t)number(given, "tid"),
        .start_epoch_ns = number(given, "start"),
        .duration_ns = number(given, "duration"),
        .client_ns = number(given, "client"),
        .cpu_ns = number(given, "cpu"),
        .blocked_ns = number(given, "blocked"),
        .runnable_ns = number(given, "runnable"),
        .status = (int)number(given, "status"),
        .peak_bytes = number(given, "peak"),
        .failure = number(given, "failure"),
        .failure_class = text_id(given, "failure_class"),
        .failure_file = text_id(given, "failure_file"),
        .failure_line = number(given, "failure_line"),
        .last_stack = stacks.items[number(given, "last_stack")],
        .signal = (int)number(given, "signal"),
        .is_unfinished = number(given, "unfinished"),
        .is_approximate = number(given, "approximate"),
        .are_calls_exact = !number(given, "approximate"),
        .dropped_events = number(given, "dropped"),
    };
    snprintf(request.trace_id, sizeof(request.trace_id), "%s", text(given, "trace_id"));
    snprintf(request.request_id, sizeof(request.request_id), "%s", text(given, "request_id"));
    const json_t *events = json_object_get(given, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_int_t end, ns;
        int stack, state, thinning;
        if (json_unpack(json_array_get(events, i), "[IIiii]", &end, &ns, &stack, &state, &thinning))
            abort();
        ARRAY_PUSH(request.events, (struct request_event){end, ns, stacks.items[stack], state,
                                                          .is_call = !ns, thinning});
    }
    return request;
}

int main(int argc, char **argv)
{
    ARRAY(struct request_record) requests = {0};
    symbols = symbols_new();
    ARRAY_PUSH(stacks, 0);
    for (json_t *line; (line = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));
         json_decref(line)) {
        if (json_is_array(line))
            ARRAY_PUSH(stacks, read_stack(line));
        else
            ARRAY_PUSH(requests, read_request(line));
    }
    if (argc > 1 && !strcmp(argv[1], "trace"))
        chrome_trace_write(stdout, requests.items, requests.count);
    else
        requests_page_write(stdout, requests.items, requests.count, argc > 2 ? argv[2] : NULL,
                            &(finding_list){0});
    ARRAY_FOR_EACH (request, requests)
        ARRAY_FREE(request->events);
    ARRAY_FREE(requests);
    ARRAY_FREE(stacks);
    symbols_release(symbols);
    return !feof(stdin);
}
