/* A JSON object a line: a header, then samples. Keys that we do not know are passed over. */
#include <jansson.h>
#include <string.h>

#include "input/trace.h"
#include "profile/trace_format.h"

static int refuse(struct reading *reading, const char *what, const json_error_t *cause)
{
    return FAIL(reading->error, EBADMSG, "this is not %s (%s); correct or remove the line", what,
                cause->text);
}

static int read_header(struct reading *reading, json_t *object)
{
    struct trace_header header = {0};
    json_error_t cause;
    if (json_unpack_ex(object, &cause, 0, "{s:I, s:s, s:I, s?I}", "version", &header.version,
                       "mode", &header.mode, "period_ns", &header.period_ns, "whole_runs",
                       &header.whole_runs) < 0)
        return refuse(reading, "a trace's header", &cause);
    return trace_take_header(reading, &header);
}

static int read_frame(struct reading *reading, json_t *object)
{
    const char *name, *file = NULL, *kind_name = "";
    json_int_t line = 0;
    json_error_t cause;
    if (json_unpack_ex(object, &cause, 0, "{s:s, s?s, s?I, s?s}", "name", &name, "file", &file,
                       "line", &line, "kind", &kind_name) < 0)
        return refuse(reading, "a trace's frame", &cause);
    enum function_kind kind;
    if (!trace_kind_parse(kind_name, &kind))
        kind = kind_of_name(name, file ? FUNCTION_PHP : FUNCTION_INTERNAL);
    if (line < 0 || line > UINT32_MAX)
        line = 0;
    return reading_push_frame(reading, reading_frame(reading, name, file, line, kind));
}

static int read_sample(struct reading *reading, json_t *object)
{
    struct trace_fields fields = {0};
    json_t *frames, *labels = NULL, *item;
    json_error_t cause;
    if (json_unpack_ex(object, &cause, 0, "{s:s, s?I, s?I, s:I, s?I, s?s, s?o, s:o, s:[]}", "time",
                       &fields.time, "pid", &fields.pid, "tid", &fields.tid, "weight_ns",
                       &fields.weight_ns, "calls", &fields.calls, "call_counts",
                       &fields.call_counts, "labels", &labels, "frames", &frames, "frames") < 0)
        return refuse(reading, "a trace's sample", &cause);
    const char *key;
    json_object_foreach (labels, key, item)
        reading_push_label(reading, key, json_string_value(item));
    size_t index;
    json_array_foreach (frames, index, item) {
        int result = read_frame(reading, item);
        if (result < 0)
            return result;
    }
    return trace_take_sample(reading, &fields);
}

static int read_line(struct reading *reading, const char *line)
{
    /* Parsed JSON takes up to a hundred times its text. */
    if (strlen(line) > INPUT_MAX_JSON_LINE)
        return FAIL(reading->error, E2BIG, "the line is longer than the limit of %d bytes",
                    INPUT_MAX_JSON_LINE);
    json_error_t cause;
    json_t *object = json_loads(line, 0, &cause);
    bool has_header = profile_is_time(&reading->profile->info);
    if (!object)
        return reading->line_is_cut && has_header ? trace_drop_last_sample(reading)
                                                  : refuse(reading, "a line of JSON", &cause);
    const char *format = json_string_value(json_object_get(object, "format"));
    int result = format && !strcmp(format, TRACE_FORMAT_NAME) ? read_header(reading, object)
                                                              : read_sample(reading, object);
    json_decref(object);
    return result;
}

int read_trace_json(struct reading *reading)
{
    int result = 0;
    for (char *line; result == 0 && (line = reading_next_content(reading));)
        result = read_line(reading, line);
    trace_end(reading);
    return result;
}
