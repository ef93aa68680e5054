#include "output/diff_table.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "output/fit.h"

/* Returns their width. */
static size_t print_columns(FILE *out, const struct diff_report *report, struct values values)
{
    return fprintf(out, "%10s %9s %9s  ", diff_change(report, values).text,
                   diff_amount(report, values.before).text, diff_amount(report, values.after).text);
}

/* If `noisy` is given, the row's name and mark go there, and the row ends in its name. */
static void print_row(FILE *out, const struct diff_report *report, const struct change *change,
                      struct buffer *noisy)
{
    size_t used = print_columns(out, report, change->self);
    if (diff_rows_have_totals(report))
        used += print_columns(out, report, change->total);
    const char *mark = diff_noise_mark(report, change);
    if (noisy && *mark)
        buffer_printf(noisy, "%s%s %s", noisy->size ? ", " : "", change->name, mark);
    mark = noisy ? "" : mark;
    const char *gap = *mark ? "  " : "";
    bool is_call = call_marker_parse(change->name, &(struct call_marker){0});
    fit_print_start(out, change->name, strlen(change->name),
                    is_call ? fit_room(out, used + strlen(gap) + strlen(mark)) : SIZE_MAX);
    fprintf(out, "%s%s\n", gap, mark);
}

static void print_heading(FILE *out, const struct diff_report *report, int sign)
{
    fprintf(out, "\n%s\n%10s %9s %9s  ", sign > 0 ? "Grew" : "Shrank", "self", "before", "after");
    if (diff_rows_have_totals(report))
        fprintf(out, "%10s %9s %9s  ", "total", "before", "after");
    fprintf(out, "%s\n", diff_row_name(report));
}

static size_t print_section(FILE *out, const struct diff_report *report, int sign,
                            struct buffer *noisy)
{
    size_t printed = 0;
    ARRAY_FOR_EACH (change, report->changes.rows) {
        if (printed == report->rows || change->direction != sign)
            continue;
        if (!printed++)
            print_heading(out, report, sign);
        print_row(out, report, change, noisy);
    }
    return printed;
}

static void print_calls(FILE *out, const struct diff_report *report)
{
    const struct per_request *counts = report->per_request;
    size_t count = MIN(counts->calls.count, report->rows);
    if (count)
        fprintf(out, "Calls a request\n%10s %9s %9s  call\n", "change", "before", "after");
    for (size_t i = 0; i < count; i++) {
        const struct call_change *call = &counts->calls.items[i];
        const char *endpoint = call->endpoint->name;
        size_t used = fprintf(out, "%10s %9s %9s  %s%s",
                              diff_calls(report, call->calls.after - call->calls.before, true).text,
                              diff_calls(report, call->calls.before, false).text,
                              diff_calls(report, call->calls.after, false).text, endpoint,
                              *endpoint ? "  " : "");
        fit_print_name(out, call->name, used);
    }
    if (counts->calls.count > count)
        fprintf(out, "and %zu more\n", counts->calls.count - count);
}

static void flush(FILE *out, struct buffer *text)
{
    fputs(buffer_text(text), out);
    buffer_clear(text);
}

void diff_table_print(FILE *out, const struct diff_report *report)
{
    /* Scripts that read the first release's table take the rest of a row for the name. */
    bool is_plain = !isatty(fileno(out)) && !report->verdict && !report->per_request &&
                    diff_rows_have_totals(report);
    struct buffer text = {0}, noisy = {0};
    diff_describe_scale(&text, report, buffer_append_text);
    diff_describe_totals(&text, report, !is_plain);
    flush(out, &text);
    if (is_plain &&
        comparison_is_noise(&report->comparison, comparison_totals(&report->comparison)))
        buffer_append_text(&noisy, "that in all");
    size_t printed = print_section(out, report, 1, is_plain ? &noisy : NULL);
    if (!(printed + print_section(out, report, -1, is_plain ? &noisy : NULL)))
        fprintf(out, "No %s grew or shrank.\n", diff_row_name(report));
    if (noisy.size && fflush(out) == 0)
        log_note("chance explains these changes: %s", noisy.data);
    buffer_free(&noisy);
    if (report->per_request && report->per_request->counts_calls) {
        fputc('\n', out);
        print_calls(out, report);
        diff_describe_calls(&text, report);
    }
    if (report->verdict) {
        buffer_append_text(&text, "\n");
        diff_describe_verdict(&text, report, buffer_append_text, "  ");
    }
    flush(out, &text);
    buffer_free(&text);
}
