/* For a comment on a pull request, or a job's summary. */
#include <string.h>

#include "output/diff_table.h"

/* In a code span nothing is markup, a link or a mention. A name is clean text, so it is one line.
 */
static void append_span(struct buffer *out, const char *name, bool is_in_table)
{
    size_t fence = 1;
    for (const char *at = name; (at = strchr(at, '`')); at += strspn(at, "`"))
        fence = MAX(fence, strspn(at, "`") + 1);
    for (size_t i = 0; i < fence; i++)
        buffer_append_text(out, "`");
    /* A space at each end is dropped, and parts the name's own backticks from the fence. */
    const char *pad = fence > 1 || *name == ' ' || !*name ? " " : "";
    buffer_append_text(out, pad);
    for (const char *at = name; *at; at++) {
        /* Readers differ on whether a backslash escapes the one that escapes the bar. */
        if (is_in_table && *at == '|')
            buffer_append_text(out, at > name && at[-1] == '\\' ? " \\" : "\\");
        buffer_append(out, at, 1);
    }
    buffer_append_text(out, pad);
    for (size_t i = 0; i < fence; i++)
        buffer_append_text(out, "`");
}

static void append_name(struct buffer *out, const char *name)
{
    append_span(out, name, false);
}

static void add_cell(struct buffer *out, const char *text)
{
    /* Two tildes in a row of a table would strike out what is between them. */
    buffer_printf(out, "| %s%s ", *text == '~' ? "\\" : "", text);
}

static void add_name_cell(struct buffer *out, const char *name)
{
    buffer_append_text(out, "| ");
    append_span(out, name, true);
    buffer_append_text(out, " ");
}

/* Makes each line a paragraph, and empties `lines`. */
static void add_paragraphs(struct buffer *out, struct buffer *lines)
{
    for (const char *line = buffer_text(lines); *line; line += strcspn(line, "\n") + 1) {
        int size = (int)strcspn(line, "\n");
        bool list_goes_on = *line == '-' && line[size + 1] == '-';
        buffer_printf(out, "%.*s\n%s", size, line, list_goes_on ? "" : "\n");
    }
    buffer_clear(lines);
}

static void add_values(struct buffer *out, const struct diff_report *report, struct values values)
{
    add_cell(out, diff_change(report, values).text);
    add_cell(out, diff_amount(report, values.before).text);
    add_cell(out, diff_amount(report, values.after).text);
}

static size_t add_section(struct buffer *out, const struct diff_report *report, int sign)
{
    size_t added = 0;
    bool has_total = diff_rows_have_totals(report);
    ARRAY_FOR_EACH (change, report->changes.rows) {
        if (added == report->rows || change->direction != sign)
            continue;
        if (!added++)
            buffer_printf(
                out, "### %s\n\n| self | before | after %s| %s | |\n|--:|--:|--:%s|---|---|\n",
                sign > 0 ? "Grew" : "Shrank", has_total ? "| total | before | after " : "",
                diff_row_name(report), has_total ? "|--:|--:|--:" : "");
        add_values(out, report, change->self);
        if (has_total)
            add_values(out, report, change->total);
        add_name_cell(out, change->name);
        add_cell(out, diff_noise_mark(report, change));
        buffer_append_text(out, "|\n");
    }
    buffer_append_text(out, added ? "\n" : "");
    return added;
}

static void add_calls(struct buffer *out, const struct diff_report *report)
{
    const struct per_request *counts = report->per_request;
    size_t count = MIN(counts->calls.count, report->rows);
    if (!count)
        return;
    buffer_printf(
        out, "### Calls a request\n\n| change | before | after %s| call |\n|--:|--:|--:%s|---|\n",
        counts->is_by_endpoint ? "| endpoint " : "", counts->is_by_endpoint ? "|---" : "");
    for (size_t i = 0; i < count; i++) {
        const struct call_change *call = &counts->calls.items[i];
        add_cell(out, diff_calls(report, call->calls.after - call->calls.before, true).text);
        add_cell(out, diff_calls(report, call->calls.before, false).text);
        add_cell(out, diff_calls(report, call->calls.after, false).text);
        if (counts->is_by_endpoint)
            add_name_cell(out, call->endpoint->name);
        add_name_cell(out, call->name);
        buffer_append_text(out, "|\n");
    }
    buffer_append_text(out, "\n");
    if (counts->calls.count > count)
        buffer_printf(out, "And %zu more.\n\n", counts->calls.count - count);
}

void diff_markdown_write(FILE *out, const struct profile *profile,
                         const struct output_options *options)
{
    (void)profile;
    const struct diff_report *report = options->context;
    struct buffer page = {0}, lines = {0};
    if (report->verdict)
        diff_describe_verdict(&lines, report, append_name, "- ");
    diff_describe_scale(&lines, report, append_name);
    diff_describe_totals(&lines, report, true);
    add_paragraphs(&page, &lines);
    if (report->per_request && report->per_request->counts_calls) {
        add_calls(&page, report);
        diff_describe_calls(&lines, report);
        add_paragraphs(&page, &lines);
    }
    size_t added = add_section(&page, report, 1);
    if (!(added + add_section(&page, report, -1)))
        buffer_printf(&page, "No %s grew or shrank.\n\n", diff_row_name(report));
    fwrite(page.data, 1, page.size - 1, out);
    buffer_free(&page);
    buffer_free(&lines);
}
