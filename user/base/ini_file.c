#include "base/ini_file.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_LINE_SIZE 2048
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
    const struct ini_format *format;
    void *context;
    const char *rest; /* ends in a NUL */
    int line;
    bool has_version, has_heading;
    int result;
    struct error *error;
};

#define REFUSE(reader, ...) ((reader)->result = FAIL((reader)->error, EINVAL, __VA_ARGS__))
#define NO_VERSION "the file must start with the line 'version = %d'", format->version

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t size = strlen(text); size && text[size - 1] == ' ';)
        text[--size] = '\0';
    return text;
}

/* inih does not report a heading, but an empty [folder] has a meaning and a wrong one a line. */
static void read_heading(struct reader *reader, char *line)
{
    const struct ini_format *format = reader->format;
    bool is_closed = text_ends_with(line, "]");
    line[strlen(line) - is_closed] = '\0';
    reader->has_heading = true;
    if (reader->has_version)
        reader->result = format->heading(reader->context, is_closed ? trim(line + 1) : NULL,
                                         reader->line, reader->error);
    else
        REFUSE(reader, NO_VERSION);
}

/* Copies a line with plain spaces for blanks, and without its comment. False if it is too long. */
static bool copy_line(const char *from, const char *end, char *line, size_t room)
{
    size_t size = 0;
    for (; from < end && size + 1 < room; from++) {
        bool wide_blank = text_starts_with(from, NO_BREAK_SPACE);
        if ((*from == '#' || *from == ';') && (!size || line[size - 1] == ' '))
            break;
        line[size++] = (char)(wide_blank || *from == '\t' ? ' ' : *from);
        from += wide_blank;
    }
    line[size] = '\0';
    return size + 1 < room;
}

/* Gives inih one line for each of the file's. It would take an indented one as a continuation. */
static char *next_line(char *line, int room, void *context)
{
    struct reader *reader = context;
    if (reader->result < 0 || !*reader->rest)
        return NULL;
    const char *start = reader->rest, *end = start + strcspn(start, "\r\n");
    reader->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
    reader->line++;
    if (!copy_line(start, end, line, room)) {
        REFUSE(reader, "the line is over %d bytes long", room - 2);
        return NULL;
    }
    const char *content = trim(line);
    memmove(line, content, strlen(content) + 1);
    if (*line == '[') {
        read_heading(reader, line);
        *line = '\0';
    }
    return line;
}

static void read_version(struct reader *reader, const char *key, const char *value)
{
    const struct ini_format *format = reader->format;
    long version;
    if (reader->has_version)
        REFUSE(reader, "this setting must come after a heading, such as [%s]",
               format->usual_heading);
    else if (strcasecmp(key, "version") != 0 || !text_to_long(value, 1, INT32_MAX, &version))
        REFUSE(reader, NO_VERSION);
    else if (version != format->version)
        REFUSE(reader, "this phpperf reads version %d of the file, not %ld; upgrade it",
               format->version, version);
    reader->has_version = true;
}

/* NULL if only one end has a quote, or they are typographic ones. */
static const char *unquote(char *value)
{
    size_t size = strlen(value);
    if (text_starts_with(value, "\u201c") || text_starts_with(value, "\u2018"))
        return NULL;
    if (*value != '"' && *value != '\'')
        return value;
    if (size < 2 || value[size - 1] != *value)
        return NULL;
    value[size - 1] = '\0';
    return value + 1;
}

static int read_setting(void *context, const char *heading, const char *key, const char *written)
{
    (void)heading;
    struct reader *reader = context;
    char *copy = xstrdup(written);
    const char *value = unquote(copy);
    if (!value)
        REFUSE(reader, "the value needs two plain quotes or none; a space and then # or ; "
                       "starts a comment even between them");
    else if (!reader->has_heading)
        read_version(reader, key, value);
    else
        reader->result =
            reader->format->setting(reader->context, key, value, reader->line, reader->error);
    free(copy);
    return reader->result == 0;
}

int ini_file_parse(const struct ini_format *format, void *context, const char *text, size_t size,
                   int *line, struct error *error)
{
    *line = 1;
    if (memchr(text, '\0', size))
        return FAIL(error, EILSEQ, "this is UTF-16, or not text; save the file as UTF-8");
#ifdef HAVE_INI_MAX_LINE
    ini_max_line = MAX_LINE_SIZE;
#endif
    char *copy = xmemdup(text, size);
    struct reader reader = {.format = format, .context = context, .rest = copy, .error = error};
    if (text_starts_with(copy, BYTE_ORDER_MARK))
        reader.rest += strlen(BYTE_ORDER_MARK);
    int bad_line = ini_parse_stream(next_line, &reader, read_setting, &reader);
    free(copy);

    if (bad_line && (bad_line < reader.line || !reader.result)) {
        reader.line = bad_line;
        REFUSE(&reader, "expected 'name = value', a [heading] or a # comment");
    } else if (!reader.result && !reader.has_version) {
        reader.line = 1;
        REFUSE(&reader, NO_VERSION);
    }
    *line = reader.line;
    return reader.result;
}
