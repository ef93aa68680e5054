#include "output/annotate.h"

#include <string.h>

#include "base/log.h"
#include "output/source.h"
#include "profile/times.h"
#include "symbol/frames.h"

#define CONTEXT_LINES 3

struct line {
    const char *name, *file;
    uint32_t number, start_line;
    int64_t self_ns, total_ns;
};

/* The lines that one function has in one file, by number. */
struct listing {
    const struct line *first, *end;
    int64_t most_total_ns;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : ORDER(a->number, b->number);
}

static int compare_listings(const void *left, const void *right)
{
    const struct listing *a = left, *b = right;
    return a->most_total_ns != b->most_total_ns ? ORDER(b->most_total_ns, a->most_total_ns)
                                                : ORDER(a->first, b->first);
}

static void print_time(FILE *out, const struct profile *profile, int64_t ns)
{
    if (ns)
        output_print_time(out, profile, ns);
    else
        fprintf(out, "%6s %9s  ", "", ".");
}

static void print_line(FILE *out, const struct profile *profile, const struct source *source,
                       struct line line)
{
    print_time(out, profile, line.self_ns);
    print_time(out, profile, line.total_ns);
    if (!line.number)
        fprintf(out, "%6s  (line not known)\n", "?");
    else
        fprintf(out, "%6u  %s\n", line.number,
                line.number <= source->lines.count ? source->lines.items[line.number - 1] : "");
}

/* Prints the lines from `from` to before `to` that the source has; of many, only both ends. */
static void print_idle_lines(FILE *out, const struct profile *profile, const struct source *source,
                             uint64_t from, uint64_t to)
{
    to = MIN(to, source->lines.count + 1);
    for (uint64_t number = from; number < to; number++) {
        if (number == from + CONTEXT_LINES && to - number > 3 * (uint64_t)CONTEXT_LINES) {
            fprintf(out, "%42s\n", "...");
            number = to - CONTEXT_LINES;
        }
        print_line(out, profile, source, (struct line){.number = number});
    }
}

static void print_listing(FILE *out, const struct profile *profile, const struct listing *listing)
{
    const struct line *first = listing->first;
    struct source source = {0};
    struct error error;
    if (source_read(&source, first->file, &error) < 0)
        log_warning("only line numbers are shown: %s", error.text);
    else if (listing->end[-1].number >
             source.lines.count + 1) /* a file's own return is past its end */
        log_warning("%s is shorter than it was when it was profiled", first->file);
    fprintf(out, "%s in %s\n%6s %9s  %6s %9s  %6s\n", first->name, first->file, "self", "", "total",
            "", "line");
    uint64_t next = first->start_line;
    for (const struct line *line = first; line < listing->end; line++) {
        if (line->number && !next)
            next = line->number > CONTEXT_LINES ? line->number - CONTEXT_LINES : 1;
        print_idle_lines(out, profile, &source, next, line->number);
        print_line(out, profile, &source, *line);
        next = line->number ? line->number + UINT64_C(1) : next;
    }
    if (next)
        print_idle_lines(out, profile, &source, next, next + CONTEXT_LINES);
    source_free(&source);
}

static void print_listings(FILE *out, const struct profile *profile, struct line *lines,
                           size_t count)
{
    qsort(lines, count, sizeof(*lines), compare_lines);
    ARRAY(struct listing) listings = {0};
    for (const struct line *line = lines; line < lines + count; line++) {
        /* Interned: equal texts are one pointer. */
        if (line == lines || line->name != line[-1].name || line->file != line[-1].file)
            ARRAY_PUSH(listings, (struct listing){.first = line});
        struct listing *listing = &listings.items[listings.count - 1];
        listing->end = line + 1;
        listing->most_total_ns = MAX(listing->most_total_ns, line->total_ns);
    }
    ARRAY_SORT(listings, compare_listings);
    ARRAY_FOR_EACH (listing, listings) {
        fputs(listing > listings.items ? "\n" : "", out);
        print_listing(out, profile, listing);
    }
    ARRAY_FREE(listings);
}

void annotate_explain_traces(const struct profile *profile)
{
    for (uint32_t id = 1, end = symbol_sizes(profile->symbols).functions; id < end; id++) {
        const char *name =
            symbol_string(profile->symbols, symbol_function(profile->symbols, id)->name);
        if (!strcmp(name, TRACE_START_FRAME_NAME)) {
            log_note("under the JIT, the line at which a trace starts has the time of all that "
                     "trace: a loop's condition has that of its body");
            return;
        }
    }
}

int annotate_functions(FILE *out, const struct profile *profile,
                       bool (*chosen)(const char *name, const void *context), const void *context,
                       struct error *error)
{
    time_rows times = profile_times(profile, TIME_BY_LINE, NULL);
    ARRAY(struct line) lines = {0};
    bool any_function = false, any_number = false;
    ARRAY_FOR_EACH (row, times) {
        const struct symbol_function *function =
            symbol_frame_function(profile->symbols, row->frame);
        struct line line = {symbol_string(profile->symbols, function->name),
                            symbol_string(profile->symbols, function->file),
                            symbol_frame(profile->symbols, row->frame)->line,
                            function->start_line,
                            row->self_ns,
                            row->total_ns};
        if (!chosen(line.name, context))
            continue;
        any_function = true;
        any_number |= function->file && line.number;
        if (function->file)
            ARRAY_PUSH(lines, line);
    }
    if (any_number) {
        print_listings(out, profile, lines.items, lines.count);
        fflush(out);
        annotate_explain_traces(profile);
    }
    ARRAY_FREE(lines);
    ARRAY_FREE(times);
    if (!any_function)
        return FAIL(error, ENOENT,
                    "no function of that name has samples; give a name from the table that "
                    "'phpperf report' prints, in which * stands for anything");
    if (!any_number)
        return FAIL(error, ENODATA,
                    "the profile has no lines for it; if it is PHP code, record again to a .pb.gz "
                    "file, or with --lines");
    return 0;
}
