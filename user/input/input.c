#include "input/input.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/text.h"
#include "input/foreign.h"
#include "input/reading.h"
#include "pprof/encode.h"
#include "pprof/gzip.h"
#include "profile/trace_format.h"
#include "reqfile/reader.h"

#define BINARY_PROBE_SIZE 32

static int explain_at(const char *path, size_t line, int result, struct error *error)
{
    const char *fix = result == -EFBIG ? "; if you trust the file, raise --max-size" : "";
    struct error cause = *error;
    if (!path)
        return FAIL(error, -result, "%s%s", cause.text, fix);
    const char *name = strcmp(path, "-") != 0 ? path : "standard input";
    if (line)
        return FAIL(error, -result, "%s:%zu: %s%s", name, line, cause.text, fix);
    return FAIL(error, -result, "%s: %s%s", name, cause.text, fix);
}

int input_explain(const char *path, int result, struct error *error)
{
    return explain_at(path, 0, result, error);
}

int input_load(const char *path, size_t max_size, struct buffer *content, struct error *error)
{
    int result = strcmp(path, "-") != 0 ? buffer_read_file(content, path, max_size)
                                        : buffer_read_fd(content, STDIN_FILENO, max_size);
    if (result == -EFBIG)
        error_set(error, "it is larger than %zu bytes", max_size);
    else if (result < 0)
        error_set(error, "cannot read it: %s; check the path and its permissions",
                  strerror(-result));
    /* Twice, for a pprof file that a log rotation has compressed again. */
    for (int round = 0; round < 2 && result == 0 && gzip_detect(content); round++)
        result = gzip_expand(content, max_size, error);
    return result < 0 ? input_explain(path, result, error) : 0;
}

/* Windows PowerShell's ">" writes UTF-16. */
static int convert_from_utf16(struct buffer *content, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAIL(error, errno, "it is UTF-16; save it as UTF-8");
    struct buffer converted = {0};
    char *in = content->data, chunk[4096];
    size_t left = content->size;
    int result = 0;
    while (left && result == 0) {
        char *out = chunk;
        size_t room = sizeof(chunk);
        if (iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != E2BIG)
            result = FAIL(error, EILSEQ, "its UTF-16 is damaged; save it as UTF-8");
        buffer_append(&converted, chunk, out - chunk);
    }
    iconv_close(converter);
    buffer_free(content);
    *content = converted;
    return result;
}

/* A pprof file always holds a NUL, the size of its first string, and starts with small numbers. */
static bool is_binary(const struct buffer *content)
{
    for (size_t i = 0; i < MIN(content->size, BINARY_PROBE_SIZE); i++) {
        unsigned char byte = content->data[i];
        if (byte < ' ' && !isspace(byte) && (byte || i < 2))
            return strlen(content->data) < content->size;
    }
    return false;
}

/* Other profilers pass on the NUL that PHP has in an anonymous class's name. */
static void mend_anonymous_classes(struct buffer *content)
{
    static const char name[] = "@anonymous";
    char *end = content->data + content->size;
    for (char *at = content->data; (at = memmem(at, end - at, name, sizeof(name))); at++)
        at[strlen(name)] = ':';
}

static int read_page(struct reading *reading)
{
    char *start = strstr(reading->content->data, PPROF_IN_PAGE),
         *end = start ? strchr(++start, '<') : NULL;
    if (!end)
        return FAIL(reading->error, EBADMSG,
                    "this page holds no profile: it is a diff, or cut short, or from phpperf 0.1.0 "
                    "or another tool; give a pprof, folded, trace or phpspy file");
    *end = '\0';
    struct buffer profile = {0};
    int result = base64_decode(&profile, strchr(start, '>') + 1) && gzip_detect(&profile)
                     ? gzip_expand(&profile, reading->options->max_size, reading->error)
                     : FAIL(reading->error, EBADMSG,
                            "the profile in this page is damaged; get the page again");
    buffer_free(reading->content);
    *reading->content = profile;
    return result < 0 ? result : read_pprof(reading);
}

static int refuse_nul(struct reading *reading)
{
    reading->line_number = 1;
    for (const char *at = reading->content->data; *at; at++)
        reading->line_number += *at == '\n';
    return FAIL(reading->error, EBADMSG,
                "a NUL byte is in the text, which may be damaged; remove it with tr -d '\\0'");
}

static int read_text(struct reading *reading)
{
    char *line;
    while ((line = reading_next_line(reading))) {
        reading->unread = line;
        if (text_starts_with(line, "# " TRACE_FORMAT_NAME " version=") ||
            (isdigit((unsigned char)line[0]) && strstr(line, " weight_ns=")))
            return read_trace_text(reading);
        if (line[0] == '{' && line[1 + strspn(line + 1, " ")] == '"')
            return read_trace_json(reading);
        if (line[0] != '#')
            return is_phpspy_frame(line) ? read_phpspy(reading) : read_folded(reading);
        reading->unread = NULL;
    }
    return 0;
}

static int show_calls(struct reading *reading)
{
    struct profile *timed = reading->profile;
    reading->line_number = 0;
    if (!profile_counts_calls(timed))
        return FAIL(reading->error, ENODATA,
                    "it has no counts of calls; record with --calls to a pprof file, a page or a "
                    "trace, or leave out --value");
    reading->profile = profile_of_calls(timed);
    profile_free(timed);
    return 0;
}

/* A folded file does not say what it counts, so --value may. */
static bool take_column_of_bytes(struct reading *reading, const char *name)
{
    const struct column columns[] = {GROWTH_COLUMN, RETAINED_COLUMN};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (!strcmp(name, columns[i].name))
            profile_set_column(&reading->profile->info, columns[i]);
    return profile_is_bytes(&reading->profile->info);
}

static int read_any(struct reading *reading)
{
    struct buffer *content = reading->content;
    const char *start = buffer_text(content);
    if (reqfile_detect(start, content->size))
        return read_requests(reading);
    bool is_utf16 = text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff");
    int result = is_utf16 ? convert_from_utf16(content, reading->error) : 0;
    if (result < 0)
        return result;
    const char *foreign = foreign_format(content);
    if (foreign)
        return FAIL(reading->error, EBADMSG, "%s", foreign);
    if (!is_utf16 && is_binary(content))
        return read_pprof(reading);
    start = buffer_text(content);
    if (!strncasecmp(start + strspn(start, "\xef\xbb\xbf \t\r\n"), "<!DOCTYPE html",
                     strlen("<!DOCTYPE html")))
        return read_page(reading);
    const char *value = reading->options->value;
    if (value && take_column_of_bytes(reading, value))
        return read_folded(reading);
    if (value && strcmp(value, CALLS_COLUMN.name) != 0)
        return FAIL(reading->error, EINVAL,
                    "only a pprof file has columns; leave out --value, or for folded stacks of "
                    "bytes give grown or retained");
    if (strlen(start) < content->size)
        mend_anonymous_classes(content);
    result = strlen(start) < content->size ? refuse_nul(reading) : read_text(reading);
    return result == 0 && value ? show_calls(reading) : result;
}

int input_parse(const char *name, struct buffer *content, const struct input_options *options,
                struct input *input, struct error *error)
{
    struct reading reading = {.name = name,
                              .options = options,
                              .error = error,
                              .profile = profile_new(MODE_CPU, COUNTS_ONLY_PERIOD),
                              .content = content};
    reading.profile->info.column = SAMPLES_COLUMN;
    int result = read_any(&reading);
    ARRAY_FREE(reading.frames);
    ARRAY_FREE(reading.labels);
    ARRAY_FREE(reading.parts);
    ARRAY_FREE(reading.last_stacks);
    if (result < 0) {
        profile_free(reading.profile);
        return explain_at(name, reading.line_number, result, error);
    }
    *input = (struct input){reading.profile, reading.names_hold_lines};
    return 0;
}
