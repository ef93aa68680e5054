/* "root;caller;leaf 12", a stack a line. */
#include <math.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "input/reading.h"

/* In place. Other \xNN stand for bytes that clean text cannot hold, and so stay. */
static void decode_escapes(char *name)
{
    char *out = strstr(name, "\\x");
    if (!out)
        return;
    for (const char *in = out; *in; out++) {
        int decoded = text_starts_with(in, "\\x3b")   ? ';'
                      : text_starts_with(in, "\\x20") ? ' '
                      : text_starts_with(in, "\\x5c") ? '\\'
                                                      : 0;
        *out = (char)(decoded ? decoded : *in);
        in += decoded ? strlen("\\xNN") : 1;
    }
    *out = '\0';
}

/* Digits, perhaps with a fraction or an exponent, as awk prints a large sum. */
static bool parse_count(const char *text, int64_t period, int64_t *ns)
{
    char *end;
    long double count = strtold(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789.eE+")])
        return false;
    *ns = llroundl(MIN(count * period, (long double)(INT64_MAX / 2 + 1)));
    return true;
}

static char *skip_word_backwards(const char *start, char *end, bool of_space)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t') == of_space)
        end--;
    return end;
}

/* Most names come again and again, and so are taken apart only once. */
struct known_names {
    struct intern_table texts;
    frame_list frames; /* by id in texts, less 1 */
    bool has_a_lone_count;
};

static uint32_t frame_of(struct reading *reading, struct known_names *known, char *name)
{
    uint32_t id = intern_blob(&known->texts, name, strlen(name));
    if (id <= known->frames.count)
        return known->frames.items[id - 1];
    decode_escapes(name);
    uint32_t frame = reading_displayed_frame(reading, name, FUNCTION_PHP);
    const struct symbol_function *function =
        symbol_frame_function(reading->profile->symbols, frame);
    reading->names_hold_lines |= function->file != 0;
    if (function->kind == FUNCTION_WAIT)
        reading->profile->info.mode = MODE_WALL;
    ARRAY_PUSH(known->frames, frame);
    return frame;
}

static int read_line(struct reading *reading, struct known_names *known, char *line)
{
    char *count = skip_word_backwards(line, line + strlen(line), false);
    int64_t ns;
    if (count == line || !parse_count(count, reading->profile->info.period_ns, &ns))
        return reading_reject(reading, line,
                              "a folded stack must end in a space and a count, such as 'a;b 12'");
    char *end = skip_word_backwards(line, count, true);
    *end = '\0';
    const char *word = skip_word_backwards(line, end, false);
    known->has_a_lone_count |= word == line || !parse_count(word, 1, &(int64_t){0});
    for (char *name; (name = strsep(&line, ";"));) {
        int result = *name ? reading_push_frame(reading, frame_of(reading, known, name)) : 0;
        if (result < 0)
            return result;
    }
    return reading_add_sample(reading, ROOT_FIRST, ns);
}

int read_folded(struct reading *reading)
{
    struct known_names known = {.texts = intern_table_of_blobs()};
    int result = 0;
    for (char *line; result == 0 && (line = reading_next_content(reading));)
        result = read_line(reading, &known, line);
    if (result == 0 && known.frames.count && !known.has_a_lone_count) {
        reading->line_number = 0;
        result = FAIL(reading->error, EBADMSG,
                      "each line has two counts, as difffolded.pl writes them; give 'phpperf diff' "
                      "the two files that it compared");
    }
    intern_table_free(&known.texts);
    ARRAY_FREE(known.frames);
    return result;
}
