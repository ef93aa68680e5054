/*
 * phpspy's text: "DEPTH NAME FILE:LINE" from the leaf at depth 0 to the root, then "# key = value"
 * lines about the same sample. Its LINE is where the function starts, not where it is running.
 */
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
    const char *space = strchr(line + digits + 1, ' '), *colon = strrchr(line, ':');
    long number;
    return space && colon && colon > space &&
           text_to_long(colon + 1, INT32_MIN, UINT32_MAX, &number);
}

static uint32_t intern_frame(struct reading *reading, char *name)
{
    struct profile *profile = reading->profile;
    char *file = strchr(name, ' '), *line = strrchr(name, ':');
    *file++ = *line++ = '\0';
    if (!strcmp(file, "<internal>"))
        return reading_frame(reading, name, NULL, 0, FUNCTION_INTERNAL);
    /* Our names for file-level code and closures, so that the two tools' profiles compare. */
    struct buffer renamed = {0};
    if (text_ends_with(name, "{closure}"))
        buffer_printf(&renamed, "{closure:%s:%s}", file, line);
    else
        buffer_append_text(&renamed, text_ends_with(name, "<main>") ? file : name);
    struct symbol_function function = {.name = symbol_intern_text(profile->symbols, renamed.data)};
    function.file = symbol_intern_text(profile->symbols, file);
    function.start_line = line[0] == '-' ? 0 : strtoul(line, NULL, 10);
    buffer_free(&renamed);
    return symbol_intern_frame(
        profile->symbols,
        (struct symbol_frame){.function = symbol_intern_function(profile->symbols, function)});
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

int read_phpspy(struct reading *reading)
{
    reading->profile->info.mode = MODE_WALL; /* it samples sleepers too */
    size_t stray_frames = 0;
    int result = 0;
    for (char *line; result == 0 && (line = reading_next_line(reading));) {
        if (line[0] == '#') {
            read_note(reading, line);
            continue;
        }
        if (!is_phpspy_frame(line))
            return reading_reject(reading, line,
                                  "a frame of phpspy's must be 'DEPTH NAME FILE:LINE'");
        char *name;
        unsigned long depth = strtoul(line, &name, 10);
        if (depth == 0)
            result = end_sample(reading);
        if (depth && !reading->frames.count)
            stray_frames++;
        else if (depth != reading->frames.count)
            return reading_reject(reading, line,
                                  "the depth does not follow that of the frame before");
        else if (result == 0)
            result = reading_push_frame(reading, intern_frame(reading, name + 1));
    }
    if (stray_frames)
        log_warning("%s starts within a sample, which is left out", reading->name);
    return result < 0 ? result : end_sample(reading);
}
