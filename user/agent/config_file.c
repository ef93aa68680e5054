/* The syntax of the configuration file: INI, as people type it. */
#include "agent/config.h"

#include <ini.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_LINE_SIZE 2048
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
    struct agent_config *config;
    const char *rest; /* ends in a NUL */
    int line;
    enum section section; /* SECTIONS before the first heading */
    bool has_version;
    int result;
    struct error *error;
};

#define REFUSE(reader, ...) ((reader)->result = FAIL((reader)->error, EINVAL, __VA_ARGS__))
#define NO_VERSION "the file must start with the line 'version = %d'", CONFIG_VERSION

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
    if (!reader->has_version) {
        REFUSE(reader, NO_VERSION);
        return;
    }
    if (text_ends_with(line, "]")) {
        line[strlen(line) - 1] = '\0';
        const char *name = trim(line + 1);
        for (reader->section = 0; reader->section < SECTIONS; reader->section++)
            if (!strcasecmp(name, config_section_name(reader->section))) {
                config_open_section(reader->config, reader->section, reader->line);
                return;
            }
    }
    struct buffer known = {0};
    for (enum section section = 0; section < SECTIONS; section++)
        buffer_printf(&known, " [%s]", config_section_name(section));
    REFUSE(reader, "a heading must be one of%s", known.data);
    buffer_free(&known);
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
    long version;
    if (reader->has_version)
        REFUSE(reader, "this setting must come after a heading, such as [agent]");
    else if (strcasecmp(key, "version") != 0 || !text_to_long(value, 1, INT32_MAX, &version))
        REFUSE(reader, NO_VERSION);
    else if (version != CONFIG_VERSION)
        REFUSE(reader, "this phpperf reads version %d of the file, not %ld; upgrade it",
               CONFIG_VERSION, version);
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
    else if (reader->section == SECTIONS)
        read_version(reader, key, value);
    else
        reader->result =
            config_set(reader->config, reader->section, key, value, reader->line, reader->error);
    free(copy);
    return reader->result == 0;
}

int config_parse(struct agent_config *config, const char *text, size_t size, struct error *error)
{
    if (memchr(text, '\0', size))
        return FAIL(error, EILSEQ, "%s:1: this is UTF-16, or not text; save the file as UTF-8",
                    config->path);
#ifdef HAVE_INI_MAX_LINE
    ini_max_line = MAX_LINE_SIZE;
#endif
    char *copy = xmemdup(text, size);
    struct reader reader = {.config = config, .rest = copy, .section = SECTIONS, .error = error};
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
    if (reader.result < 0)
        error_prefix(error, "%s:%d", config->path, reader.line);
    return reader.result;
}
