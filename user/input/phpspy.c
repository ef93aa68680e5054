/*
 * phpspy's text: "DEPTH NAME FILE:LINE" from the leaf at depth 0 to the root, then "# key = value"
 * lines about the same sample. With -1, tabs part them. Its LINE is where the function starts;
 * reli writes the same format with the line that is running.
 */
#include <ctype.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "input/reading.h"
#include "symbol/labels.h"

bool is_phpspy_frame(const char *line)
{
    size_t digits = strspn(line, "0123456789");
    if (!digits || line[digits] != ' ')
        return false;
    const char *end = strchrnul(line, '\t');
    const char *space = strchr(line + digits + 1, ' '), *colon = memrchr(line, ':', end - line);
    return space && colon && colon > space && end > colon + 1 &&
           colon + 1 + strspn(colon + 1, "-0123456789") == end;
}

/* phpspy puts file-level code on line 1, or 2 after a "#!", and each function on one line. */
static bool has_running_lines(const struct reading *reading)
{
    struct intern_table places = intern_table_of_blobs(), functions = intern_table_of_blobs();
    bool is_running = false;
    for (const char *at = reading->unread;
         !is_running && at < reading->content->data + reading->content->size;) {
        size_t size = strcspn(at, "\t\r\n");
        const char *name = memchr(at, ' ', size), *colon = memrchr(at, ':', size);
        if (isdigit((unsigned char)*at) && name && colon > name &&
            !memmem(at, size, "{closure} ", strlen("{closure} "))) {
            intern_blob(&places, name, at + size - name);
            intern_blob(&functions, name, colon - name);
            /* Two anonymous classes of one file share a name. */
            is_running = (memmem(at, size, "<main> ", strlen("<main> ")) &&
                          strtol(colon + 1, NULL, 10) > 2) ||
                         (places.count > functions.count &&
                          !memmem(at, size, "@anonymous", strlen("@anonymous")));
            if (places.count > functions.count)
                intern_blob(&functions, name, at + size - name);
        }
        at += size + 1;
    }
    intern_table_free(&places);
    intern_table_free(&functions);
    return is_running;
}

/* Our names for file-level code and closures, so that the tools' profiles compare. */
static void append_our_name(struct buffer *out, const char *name, const char *file,
                            uint32_t *start_line)
{
    bool is_closure = strstr(name, "{closure") && text_ends_with(name, "}");
    if (is_closure && !text_ends_with(name, "{closure}")) /* from PHP 8.4: "{closure:f():3}" */
        *start_line = strtoul(strrchr(name, ':') ? strrchr(name, ':') + 1 : "", NULL, 10);
    if (is_closure && *start_line)
        buffer_printf(out, "{closure:%s:%u}", file, *start_line);
    else if (is_closure)
        buffer_printf(out, "{closure:%s}", file);
    else
        buffer_append_text(out, text_ends_with(name, "<main>") ? file : name);
}

static uint32_t intern_frame(struct reading *reading, char *name, bool is_running_line)
{
    struct symbols *symbols = reading->profile->symbols;
    char *file = strchr(name, ' '), *colon = strrchr(name, ':');
    *file++ = *colon = '\0';
    if (!strcmp(file, "<internal>"))
        return reading_frame(reading, name, NULL, 0, FUNCTION_INTERNAL);
    uint32_t line = colon[1] == '-' ? 0 : strtoul(colon + 1, NULL, 10);
    struct symbol_function function = {.file = symbol_intern_text(symbols, file),
                                       .start_line = is_running_line ? 0 : line};
    struct buffer renamed = {0};
    append_our_name(&renamed, name, file, &function.start_line);
    function.name = symbol_intern_text(symbols, renamed.data);
    buffer_free(&renamed);
    return symbol_intern_frame(
        symbols, (struct symbol_frame){.function = symbol_intern_function(symbols, function),
                                       .line = is_running_line ? line : 0});
}

/* The query and the cookies may hold secrets, and are never kept. */
static void read_note(struct reading *reading, char *line)
{
    static const struct {
        const char *start;
        enum label label;
    } notes[] = {
        {"# pid = ", LABEL_PID}, {"# path = ", LABEL_SCRIPT}, {"# uri = ", LABEL_ENDPOINT}};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        if (!reading->frames.count || !text_starts_with(line, notes[i].start))
            continue;
        char *value = line + strlen(notes[i].start);
        value[strcspn(value, "?")] = '\0';
        if (strcmp(value, "-") != 0)
            reading_push_label(reading, label_key(notes[i].label), value);
    }
}

static int end_sample(struct reading *reading)
{
    return reading_add_sample(reading, LEAF_FIRST, reading->frames.count ? COUNTS_ONLY_PERIOD : 0);
}

struct phpspy {
    bool has_running_lines, starts_within_a_sample;
};

static int read_part(struct reading *reading, struct phpspy *file, char *part)
{
    if (part[0] == '#' || !part[0]) {
        read_note(reading, part);
        return 0;
    }
    if (!is_phpspy_frame(part))
        return reading_reject(reading, part, "a frame of phpspy's must be 'DEPTH NAME FILE:LINE'");
    char *name;
    unsigned long depth = strtoul(part, &name, 10);
    int result = depth ? 0 : end_sample(reading);
    if (depth && !reading->frames.count)
        file->starts_within_a_sample = true;
    else if (result == 0 && depth != reading->frames.count)
        result =
            reading_reject(reading, part, "the depth does not follow that of the frame before");
    else if (result == 0)
        result =
            reading_push_frame(reading, intern_frame(reading, name + 1, file->has_running_lines));
    return result;
}

int read_phpspy(struct reading *reading)
{
    reading->profile->info.mode = MODE_WALL; /* it samples sleepers too */
    struct phpspy file = {.has_running_lines = has_running_lines(reading)};
    int result = 0;
    for (char *line; result == 0 && (line = reading_next_line(reading));)
        while (line && result == 0)
            result = read_part(reading, &file, strsep(&line, "\t"));
    if (file.starts_within_a_sample)
        log_warning("%s starts within a sample, which is left out", reading->name);
    return result < 0 ? result : end_sample(reading);
}
