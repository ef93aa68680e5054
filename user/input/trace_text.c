/* A header, then for each sample "TIME key=value... label="text"..." and a line for each frame. */
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "input/trace.h"
#include "profile/trace_format.h"

#define HEADER_START "# " TRACE_FORMAT_NAME " "

struct field {
    char *key, *value;
    bool is_label;
};

/* Clean text needs only \" and \\. Returns what follows the closing quote, or NULL. */
static char *unquote(char *text)
{
    char *out = text;
    for (text++; *text != '"'; *out++ = *text++) {
        text += *text == '\\';
        if (!*text)
            return NULL;
    }
    *out = '\0';
    return text + 1;
}

/* Cuts the next field off `*rest`. Returns 1 for a field, 0 at the end, or an error. */
static int next_field(struct reading *reading, char **rest, struct field *field)
{
    char *key = *rest + strspn(*rest, " \t"), *equals = key + strcspn(key, "= \t");
    if (*key == '"' && !(equals = unquote(key)))
        return reading_reject(reading, key, "a label's key lacks its closing quote");
    *field = (struct field){.key = key, .value = equals};
    if (!*key)
        return 0;
    if (*equals != '=')
        return reading_reject(reading, key, "a trace's field must be key=value");
    field->is_label = *++field->value == '"';
    char *end = field->is_label ? unquote(field->value) : equals + strcspn(equals, " \t");
    *equals = '\0';
    if (!end)
        return reading_reject(reading, key, "a label lacks its closing quote");
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return 1;
}

/* Sets `number` if the field has this key: to -1 if it is not a number. */
static void take_number(const struct field *field, const char *key, long long *number)
{
    long value;
    if (!strcmp(field->key, key))
        *number = text_to_long(field->value, 0, LONG_MAX, &value) ? value : -1;
}

static int read_header(struct reading *reading, char *rest)
{
    struct trace_header header = {0};
    struct field field = {.key = "", .value = ""};
    int result;
    while ((result = next_field(reading, &rest, &field)) > 0) {
        take_number(&field, "version", &header.version);
        take_number(&field, "period_ns", &header.period_ns);
        take_number(&field, "whole_runs", &header.whole_runs);
        if (!strcmp(field.key, "mode"))
            header.mode = field.value;
    }
    return result < 0 ? result : trace_take_header(reading, &header);
}

static int read_frames(struct reading *reading, long long count, const struct trace_fields *fields)
{
    size_t first_line = reading->line_number;
    for (; count > 0; count--) {
        char *line = reading_next_line(reading);
        /* A last line with no line end may be whole: an editor saves it so. */
        if (!line || (count > 1 && reading->line_is_cut))
            return trace_drop_last_sample(reading);
        /* A marker's text may hold anything. */
        if (line[0] != '[' && strstr(line, " weight_ns=") && strstr(line, " frames="))
            return FAIL(reading->error, EBADMSG,
                        "the sample of line %zu lacks %lld of its frames; correct or remove it",
                        first_line, count);
        int result =
            reading_push_frame(reading, reading_displayed_frame(reading, line, FUNCTION_INTERNAL));
        if (result < 0)
            return result;
    }
    size_t last_line = reading->line_number;
    reading->line_number = first_line; /* where the fields are, for an error */
    int result = trace_take_sample(reading, fields);
    if (result == 0)
        reading->line_number = last_line;
    return result;
}

static int read_sample(struct reading *reading, char *line)
{
    if (reading->line_is_cut)
        return trace_drop_last_sample(reading);
    if (!strstr(line, "frames="))
        return reading_reject(reading, line,
                              "a sample must start with its time and key=value fields");
    struct trace_fields fields = {.time = line, .weight_ns = -1};
    char *rest = line + strcspn(line, " \t");
    if (*rest)
        *rest++ = '\0';
    long long frame_count = -1;
    struct field field = {.key = "", .value = ""};
    int result;
    while ((result = next_field(reading, &rest, &field)) > 0) {
        if (field.is_label) {
            reading_push_label(reading, field.key, field.value);
            continue;
        }
        take_number(&field, "pid", &fields.pid);
        take_number(&field, "tid", &fields.tid);
        take_number(&field, "weight_ns", &fields.weight_ns);
        take_number(&field, "frames", &frame_count);
        take_number(&field, "calls", &fields.calls);
        if (!strcmp(field.key, "call_counts"))
            fields.call_counts = field.value;
    }
    if (result == 0 && (frame_count < 0 || fields.pid < 0 || fields.tid < 0))
        return FAIL(reading->error, EBADMSG,
                    "a sample's pid, tid and frames must be numbers; correct or remove it");
    return result < 0 ? result : read_frames(reading, frame_count, &fields);
}

int read_trace_text(struct reading *reading)
{
    int result = 0;
    for (char *line; result == 0 && (line = reading_next_line(reading));) {
        if (text_starts_with(line, HEADER_START "version="))
            result = read_header(reading, line + strlen(HEADER_START));
        else if (line[0] != '#')
            result = read_sample(reading, line);
    }
    trace_end(reading);
    return result;
}
