/* The tables of many requests. */
#include "output/requests_text.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/requests_words.h"
#include "request/endpoints.h"

#define FOR_EACH_ROW(row, table)                                                                   \
    for (__typeof__(*(table)) *(row) = (table); row; (row) = (row)->hh.next)

static void append_heading(struct buffer *out, const struct traffic *traffic)
{
    struct tm parts;
    localtime_r(&(time_t){traffic->last_epoch_ns / NS_PER_S}, &parts);
    buffer_printf(out, "%" PRIu64 " request%s, %" PRIu64 " failed, from ", traffic->requests,
                  text_plural(traffic->requests), traffic->failures);
    append_local_time(out, traffic->first_epoch_ns);
    buffer_append_text(out, " to ");
    append_local_time(out, traffic->last_epoch_ns);
    buffer_printf(out, " %s\n", parts.tm_zone);
}

static void append_time(struct buffer *out, int64_t ns)
{
    buffer_printf(out, " %8s", duration_format(ns).text);
}

static void append_endpoint(struct buffer *out, struct endpoint_totals *totals, bool shows_client)
{
    int64_t count = (int64_t)totals->durations.count;
    buffer_printf(out, "%8" PRId64 " %6" PRIu64, count, totals->failures);
    append_time(out, durations_percentile(&totals->durations, 50));
    append_time(out, durations_percentile(&totals->durations, 95));
    append_time(out, durations_percentile(&totals->durations, 99));
    append_time(out, totals->durations.longest_ns);
    append_time(out, totals->cpu_ns / count);
    append_time(out, totals->blocked_ns / count);
    append_time(out, totals->runnable_ns / count);
    if (shows_client)
        buffer_printf(out, " %8s",
                      totals->answered_early ? duration_format(totals->client_ns / count).text
                                             : "-");
    char queries[32] = "-";
    if (totals->queries || !totals->lacking_calls)
        snprintf(queries, sizeof(queries), "%.1f%s", (double)totals->queries / (double)count,
                 totals->lacking_calls ? "+" : "");
    buffer_printf(out, " %7s %9s  %s", queries,
                  totals->peak_bytes ? text_of_bytes(totals->peak_bytes).text : "-", totals->name);
    if (totals->unfinished)
        buffer_printf(out, " (%" PRIu64 " unfinished)", totals->unfinished);
    if (totals->approximate)
        buffer_printf(out, " (%" PRIu64 " approximate)", totals->approximate);
    buffer_append_text(out, "\n");
}

static void append_endpoints(struct buffer *out, struct traffic *traffic, bool is_selection)
{
    bool shows_client = false;
    FOR_EACH_ROW (totals, traffic->endpoints)
        shows_client |= totals->answered_early > 0;
    buffer_printf(out, "\n%8s %6s %8s %8s %8s %8s %8s %8s %8s%s %7s %9s  %s\n", "requests",
                  "failed", "p50", "p95", "p99", "longest", "cpu", "blocked", "cpu wait",
                  shows_client ? "   client" : "", "queries", "peak", "endpoint");
    FOR_EACH_ROW (totals, traffic->endpoints)
        append_endpoint(out, totals, shows_client);
    buffer_printf(out, "From cpu to queries, each is the mean of a request.%s\n",
                  shows_client ? " A client waits only until fastcgi_finish_request()." : "");
    if (is_selection)
        buffer_append_text(out, "These requests were chosen by how they went, so their counts and "
                                "percentiles are not those of all traffic.\n");
}

static void append_notable(struct buffer *out, const struct notable *notable, uint64_t others)
{
    buffer_printf(out, "%9s  ", duration_format(notable->request.duration_ns).text);
    append_local_time(out, notable->request.start_epoch_ns);
    buffer_append_text(out, "  ");
    append_request_title(out, notable->name, &notable->request);
    if (others)
        buffer_printf(out, ", and %" PRIu64 " more like it", others);
    buffer_printf(out, "\n%11s%s\n", "", notable->cause);
}

static void append_failures(struct buffer *out, const struct traffic *traffic)
{
    buffer_append_text(out, traffic->failures ? "\nFailed:\n" : "");
    size_t rows = 0;
    uint64_t left = traffic->failures;
    FOR_EACH_ROW (kind, traffic->failure_kinds) {
        if (rows++ == traffic->rows)
            break;
        append_notable(out, &kind->latest, kind->count - 1);
        left -= kind->count;
    }
    if (left)
        buffer_printf(
            out, "%" PRIu64 " more failed; -n shows more rows, and --json every request.\n", left);
}

static void append_repeats(struct buffer *out, const struct traffic *traffic)
{
    if (traffic->repeats)
        buffer_printf(out, "\nRepeated calls (N+1):\n%9s %8s %10s %6s  %s\n", "in all", "requests",
                      "calls each", "most", "call");
    size_t rows = 0;
    FOR_EACH_ROW (repeat, traffic->repeats) {
        if (rows++ == traffic->rows) {
            buffer_printf(out, "%zu more cost less; -n shows more rows.\n",
                          HASH_COUNT(traffic->repeats) - traffic->rows);
            break;
        }
        char each[32];
        snprintf(each, sizeof(each), "%.0f%s", (double)repeat->calls / (double)repeat->requests,
                 repeat->is_at_least ? "+" : "");
        buffer_printf(out, "%9s %8" PRIu64 " %10s %6u  %s, in %s\n",
                      duration_format(repeat->ns).text, repeat->requests, each, repeat->most,
                      repeat->call, repeat->endpoint);
    }
}

static void append_notes(struct buffer *out, const struct traffic *traffic)
{
    const struct {
        uint64_t count;
        const char *what;
    } notes[] = {
        {traffic->unfinished, "Unfinished requests, counted with their time so far"},
        {traffic->approximate, "Approximate requests, known only from their samples"},
        {traffic->lacking_calls, "Requests whose calls were not all counted (+ means at least)"},
        {traffic->with_dropped_events, "Requests with exact totals that lack some detail"},
        {traffic->dropped_events, "Samples and calls that were dropped from them"},
        {traffic->in_other_endpoints, "Requests put in " OTHER_ENDPOINTS " for lack of room"},
        {traffic->unlisted_repeats, "Repeated calls left out for lack of room"},
    };
    const char *gap = "\n";
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        if (!notes[i].count)
            continue;
        buffer_printf(out, "%s%s: %" PRIu64 "\n", gap, notes[i].what, notes[i].count);
        gap = "";
    }
}

void requests_text_write(FILE *out, struct traffic *traffic, bool is_selection)
{
    struct buffer text = {0};
    traffic_sort(traffic);
    append_heading(&text, traffic);
    append_endpoints(&text, traffic, is_selection);
    buffer_append_text(&text, "\nSlowest:\n");
    ARRAY_FOR_EACH (notable, traffic->slowest)
        append_notable(&text, notable, 0);
    append_failures(&text, traffic);
    append_repeats(&text, traffic);
    append_notes(&text, traffic);
    fputs(text.data, out);
    buffer_free(&text);
}
