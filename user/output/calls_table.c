#include "output/calls_table.h"

#include <inttypes.h>
#include <string.h>

#include "output/fit.h"
#include "output/output.h"
#include "symbol/frames.h"

/* Of the columns before the line. */
#define NUMBERS_WIDTH 40
/* A longer line pushes its row's text aside, and no other's. */
#define WIDEST_PLACE 100

struct layout {
    size_t kind_width, place_width;
    bool cuts_places;
};

void calls_append_place(struct buffer *out, const struct symbols *symbols, uint32_t frame)
{
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    buffer_append_text(out, frame ? symbol_string(symbols, function->file ?: function->name) : "-");
    if (function->file && symbol_frame(symbols, frame)->line)
        buffer_printf(out, ":%u", symbol_frame(symbols, frame)->line);
}

static struct layout lay_out(FILE *out, const struct profile *profile, const struct call_row *rows,
                             size_t count)
{
    struct layout layout = {.kind_width = strlen("kind"), .place_width = strlen("line")};
    struct buffer place = {0};
    for (const struct call_row *row = rows; row < rows + count; row++) {
        buffer_clear(&place);
        calls_append_place(&place, profile->symbols, row->frame);
        layout.place_width = MAX(layout.place_width, fit_width(place.data, place.size));
        layout.kind_width = MAX(layout.kind_width, (size_t)row->marker.kind_size);
    }
    buffer_free(&place);
    size_t room = fit_room(out, NUMBERS_WIDTH);
    layout.cuts_places = room != SIZE_MAX;
    layout.place_width = MIN(layout.place_width, MIN(room / 3, WIDEST_PLACE));
    return layout;
}

static void print_numbers(FILE *out, const struct profile *profile, const struct call_row *row)
{
    char calls[24] = "?";
    if (row->calls)
        snprintf(calls, sizeof(calls), "%" PRId64 "%s", row->calls,
                 calls_certainty(profile) == CALLS_AT_LEAST ? "+" : "");
    fprintf(out, "%9s  ", calls);
    /* No sample fell in it, which does not mean that it took no time. */
    if (row->total_ns)
        output_print_time(out, profile, row->total_ns);
    else
        fprintf(out, "%6s %9s  ", "-", "-");
    if (!row->calls || !row->total_ns || !profile_is_time(&profile->info)) {
        fprintf(out, "%9s  ", "-");
        return;
    }
    int64_t mean_ns = row->total_ns / row->calls;
    fprintf(out, "%9s  ", mean_ns < 1000 ? "<1 us" : duration_format(mean_ns).text);
}

static void print_row(FILE *out, const struct profile *profile, const struct call_row *row,
                      const struct layout *layout)
{
    print_numbers(out, profile, row);
    struct buffer place = {0};
    calls_append_place(&place, profile->symbols, row->frame);
    fit_print_end(out, place.data, place.size,
                  layout->cuts_places ? layout->place_width : SIZE_MAX);
    size_t width = MIN(fit_width(place.data, place.size), layout->place_width);
    buffer_free(&place);
    const struct call_marker *marker = &row->marker;
    fprintf(out, "%*s  %.*s", (int)(layout->place_width - width), "", marker->kind_size,
            marker->kind);
    if (marker->text_size)
        fprintf(out, "%*s  ", (int)layout->kind_width - marker->kind_size, "");
    size_t used = NUMBERS_WIDTH + layout->place_width + 2 + layout->kind_width + 2;
    fit_print_start(out, marker->text, marker->text_size, fit_room(out, used));
    fputc('\n', out);
}

static void print_notes(FILE *out, const struct profile *profile, const struct call_row *rows,
                        size_t count)
{
    bool any_counted = false, any_uncounted = false;
    for (size_t i = 0; i < count; i++) {
        any_counted |= rows[i].calls != 0;
        any_uncounted |= !rows[i].calls;
    }
    bool falls_short = any_counted && calls_certainty(profile) == CALLS_AT_LEAST;
    if (falls_short || any_uncounted)
        fputc('\n', out);
    if (falls_short)
        fputs("+ at least: some calls may have been missed, so a time per call may be too high\n",
              out);
    if (any_uncounted && profile->info.calls == CALLS_UNKNOWN)
        fputs("? not counted: no probe could be set, or one of the files has no counts\n", out);
    else if (any_uncounted && !profile_counts_calls(profile))
        fputs("? not counted: only a pprof file, a page or a trace keeps counts\n", out);
    else if (any_uncounted)
        fputs(
            "? not counted: a hook or another PHP function, or a call that began before the run\n",
            out);
}

void calls_table_print(FILE *out, const struct profile *profile, const call_rows *rows,
                       size_t limit)
{
    size_t count = MIN(rows->count, limit);
    struct layout layout = lay_out(out, profile, rows->items, count);
    fprintf(out, "%9s  %6s %9.9s  %9s  %-*s  %-*s  text\n", "calls", "total",
            profile_is_time(&profile->info) ? "time" : profile->info.column.name, "per call",
            (int)layout.place_width, "line", (int)layout.kind_width, "kind");
    for (size_t i = 0; i < count; i++)
        print_row(out, profile, &rows->items[i], &layout);
    if (rows->count > count)
        fprintf(out, "and %zu more\n", rows->count - count);
    print_notes(out, profile, rows->items, count);
}
