#include "output/html_source.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "output/source.h"
#include "profile/times.h"
#include "symbol/frames.h"

#define HIDDEN_LINE "[left out, as it may hold a secret]"
#define MAX_EMBEDDED_BYTES (16 << 20)

struct timed_file {
    uint32_t path;
    time_rows rows;
};

struct line_use {
    bool shown, is_in_function;
};

/* A configuration file is sampled like any other, on the very lines that define its passwords. */
static bool may_hold_secret(const char *line)
{
    static const char *const words[] = {"pass", "pwd",   "secret", "key",
                                        "salt", "token", "auth",   "://"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(line, words[i]) && strpbrk(line, "'\""))
            return true;
    return false;
}

static json_t *excerpt(const struct profile *profile, const struct timed_file *file,
                       const struct source *source, size_t *embedded_bytes)
{
    size_t line_count = source->lines.count;
    struct line_use *uses = xcalloc(line_count + 1, sizeof(*uses));
    ARRAY_FOR_EACH (row, file->rows) {
        uint32_t line = symbol_frame(profile->symbols, row->frame)->line;
        if (line > line_count)
            continue;
        const struct symbol_function *function =
            symbol_frame_function(profile->symbols, row->frame);
        uint32_t start = function->start_line;
        uses[line].shown = true;
        /* Where a function ends is not known, so it is shown up to its last sampled line. */
        bool is_function = function->name != function->file;
        for (uint32_t shown = start ?: line; is_function && shown <= line; shown++)
            uses[shown].shown = uses[shown].is_in_function = true;
    }
    json_t *lines = json_array();
    for (size_t line = 1; line <= line_count; line++) {
        if (!uses[line].shown)
            continue;
        const char *text = source->lines.items[line - 1];
        if (!uses[line].is_in_function && may_hold_secret(text))
            text = HIDDEN_LINE;
        *embedded_bytes += strlen(text) + sizeof("[1,\"\"],");
        json_array_append_new(lines, json_pack("[Is]", (json_int_t)line, text));
    }
    free(uses);
    return lines;
}

static int read_within_limit(struct source *source, const char *path, size_t embedded_bytes,
                             struct error *error)
{
    if (embedded_bytes >= MAX_EMBEDDED_BYTES)
        return FAIL(error, EFBIG, "'%s' is past the limit of %d MiB of source in a page", path,
                    MAX_EMBEDDED_BYTES >> 20);
    return source_read(source, path, error);
}

/* An error's text may have been cut in the middle of a character. */
static json_t *problem_text(const struct error *error)
{
    json_t *text = json_string(error->text);
    return text ? text : json_string("cannot read this file");
}

json_t *html_source_files(const struct profile *profile)
{
    /* Rows come hottest first, and so the files do. */
    time_rows rows = profile_times(profile, TIME_BY_LINE, NULL);
    ARRAY(struct timed_file) files = {0};
    uint32_t *position_of_path = xcalloc(symbol_sizes(profile->symbols).strings, sizeof(uint32_t));
    ARRAY_FOR_EACH (row, rows) {
        const struct symbol_function *function =
            symbol_frame_function(profile->symbols, row->frame);
        if (function->kind != FUNCTION_PHP || !function->file ||
            !symbol_frame(profile->symbols, row->frame)->line)
            continue;
        if (!position_of_path[function->file]) {
            ARRAY_PUSH(files, (struct timed_file){.path = function->file});
            position_of_path[function->file] = files.count;
        }
        struct timed_file *file = &files.items[position_of_path[function->file] - 1];
        ARRAY_PUSH(file->rows, *row);
    }
    if (rows.count && !files.count)
        log_warning("no source to embed: the profile has no line numbers; record it as pprof, or "
                    "with --lines");

    json_t *result = json_array();
    size_t embedded_bytes = 0, embedded_lines = 0, unread = 0;
    struct error error, first_error;
    ARRAY_FOR_EACH (file, files) {
        const char *path = symbol_string(profile->symbols, file->path);
        struct source source = {0};
        bool read = read_within_limit(&source, path, embedded_bytes, &error) == 0;
        if (!read && !unread++)
            first_error = error;
        json_t *lines = excerpt(profile, file, &source, &embedded_bytes);
        embedded_lines += json_array_size(lines);
        json_array_append_new(result,
                              json_pack("{ss so so}", "path", path, "lines", lines, "problem",
                                        read ? json_null() : problem_text(&error)));
        source_free(&source);
        ARRAY_FREE(file->rows);
    }
    if (embedded_lines)
        log_note("the page holds %zu line%s of source from %zu file%s: the sampled functions and, "
                 "of file-level code, the sampled lines",
                 embedded_lines, text_plural(embedded_lines), files.count - unread,
                 text_plural(files.count - unread));
    if (unread)
        log_warning("the page lacks the source of %zu of %zu files; the first: %s", unread,
                    files.count, first_error.text);
    free(position_of_path);
    ARRAY_FREE(files);
    ARRAY_FREE(rows);
    return result;
}
