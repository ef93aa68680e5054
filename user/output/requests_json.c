#include "output/requests_json.h"

#include <inttypes.h>

#include "analysis/cause.h"
#include "base/alloc.h"
#include "output/quoted.h"
#include "profile/trace_format.h"
#include "request/facts.h"
#include "symbol/frames.h"
#include "symbol/markers.h"

void requests_json_write_header(FILE *out)
{
    fprintf(out, "{\"format\":\"phpperf requests\",\"version\":%d}\n", REQUESTS_JSON_VERSION);
}

static void add_key(struct buffer *out, const char *key)
{
    buffer_append_text(out, out->data[out->size - 1] == '{' ? "" : ",");
    quoted_append(out, key);
    buffer_append_text(out, ":");
}

static void open_item(struct buffer *out)
{
    buffer_append_text(out, out->data[out->size - 1] == '[' ? "{" : ",{");
}

static void add_number(struct buffer *out, const char *key, int64_t number)
{
    add_key(out, key);
    buffer_printf(out, "%" PRId64, number);
}

/* These three leave out what is empty, 0 or false. */
static void add_text(struct buffer *out, const char *key, const char *text)
{
    if (!*text)
        return;
    add_key(out, key);
    quoted_append(out, text);
}

static void add_known(struct buffer *out, const char *key, int64_t number)
{
    if (number)
        add_number(out, key, number);
}

static void add_flag(struct buffer *out, const char *key, bool is_set)
{
    if (is_set)
        buffer_printf(out, ",\"%s\":true", key);
}

static void add_error(struct buffer *out, const struct request_record *request)
{
    buffer_append_text(out, ",\"error\":{");
    add_text(out, "kind", failure_name(request->failure));
    add_text(out, "class", symbol_string(request->symbols, request->failure_class));
    add_text(out, "file", symbol_string(request->symbols, request->failure_file));
    add_known(out, "line", request->failure_line);
    add_known(out, "signal", request->signal);
    buffer_append_text(out, "}");
}

static void add_last_stack(struct buffer *out, const struct symbols *symbols, uint32_t stack)
{
    buffer_append_text(out, ",\"last_stack\":[");
    for (; stack; stack = symbol_stack(symbols, stack)->caller) {
        uint32_t frame = symbol_stack(symbols, stack)->frame;
        const struct symbol_function *function = symbol_frame_function(symbols, frame);
        open_item(out);
        add_text(out, "name",
                 function->name ? symbol_string(symbols, function->name) : UNKNOWN_FRAME_NAME);
        add_text(out, "file", symbol_string(symbols, function->file));
        add_known(out, "line", symbol_frame(symbols, frame)->line);
        add_text(out, "kind", trace_kind_name(function->kind));
        buffer_append_text(out, "}");
    }
    buffer_append_text(out, "]");
}

static void add_labels(struct buffer *out, const struct symbols *symbols, uint32_t set)
{
    size_t count;
    const struct symbol_label *labels = symbol_labels(symbols, set, &count);
    buffer_append_text(out, ",\"labels\":{");
    for (size_t i = 0; i < count; i++)
        add_text(out, symbol_string(symbols, labels[i].key),
                 symbol_string(symbols, labels[i].value));
    buffer_append_text(out, "}");
}

static void add_part(struct buffer *out, const char *key, const char *start, int size)
{
    char *text = xmemdup(start, size);
    add_key(out, key);
    quoted_append(out, text);
    free(text);
}

static void add_calls(struct buffer *out, const struct activities *activities,
                      const struct symbols *symbols)
{
    buffer_append_text(out, ",\"calls\":[");
    ARRAY_FOR_EACH (id, activities->met) {
        const struct activity *call = ACTIVITY(activities, *id);
        struct call_marker marker;
        if (!call->is_call || !call_marker_parse(symbol_string(symbols, call->name), &marker))
            continue;
        open_item(out);
        add_part(out, "kind", marker.kind, marker.kind_size);
        add_part(out, "text", marker.text, marker.text_size);
        add_number(out, "count", call->count);
        add_number(out, "ns", call->ns);
        add_text(out, "file", symbol_string(symbols, call->file));
        add_known(out, "line", call->line);
        buffer_append_text(out, "}");
    }
    buffer_append_text(out, "]");
}

void requests_json_write(FILE *out, struct activities *activities,
                         const struct request_record *request)
{
    const struct symbols *symbols = request->symbols;
    struct buffer line = {0}, cause = {0};
    buffer_append_text(&line, "{");
    add_text(&line, "endpoint", request_name(request));
    add_number(&line, "pid", request->pid);
    add_number(&line, "tid", request->tid);
    add_text(&line, "start", trace_time_format(request->start_epoch_ns).text);
    add_number(&line, "duration_ns", request->duration_ns);
    add_known(&line, "client_ns", request->client_ns);
    add_number(&line, "cpu_ns", request->cpu_ns);
    add_number(&line, "blocked_ns", request->blocked_ns);
    add_number(&line, "runnable_ns", request->runnable_ns);
    add_known(&line, "status", request->status);
    add_known(&line, "peak_bytes", (int64_t)MIN(request->peak_bytes, INT64_MAX));
    add_flag(&line, "failed", request_has_failed(request));
    if (request->failure)
        add_error(&line, request);
    add_text(&line, "trace_id", request->trace_id);
    add_text(&line, "span_id", request->span_id);
    add_text(&line, "request_id", request->request_id);
    add_flag(&line, "unfinished", request->is_unfinished);
    add_flag(&line, "approximate", request->is_approximate);
    add_known(&line, "dropped_events", request->dropped_events);
    cause_append_largest(&cause, activities, request);
    add_text(&line, "cause", buffer_text(&cause));
    add_labels(&line, symbols, request->labels);
    if (request->last_stack)
        add_last_stack(&line, symbols, request->last_stack);
    buffer_printf(&line, ",\"calls_exact\":%s", request_has_all_calls(request) ? "true" : "false");
    add_calls(&line, activities, symbols);
    buffer_append_text(&line, "}\n");
    fwrite(line.data, 1, line.size, out);
    buffer_free(&line);
    buffer_free(&cause);
}
