#include "cmd/summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/hints.h"
#include "cmd/memory_summary.h"
#include "symbol/markers.h"

#define STATS_FORMAT_VERSION 1

static void print_counters(const struct tally *tally)
{
    for (int i = 0; i < TALLY_COUNTERS; i++) {
        const struct tally_counter_info *info = tally_counter_info(i);
        uint64_t count = tally->counts[i];
        if (count && info->group)
            log_note("  %" PRIu64 " %s (%s): %s", count, info->group, info->key, info->explanation);
        else if (count && (i == TALLY_FILTERED || i == TALLY_INEXACT_LINE ||
                           (i >= TALLY_PROCESSES_OVER_LIMIT && i <= TALLY_UNKNOWN_RECORDS)))
            log_note("  %" PRIu64 " %s: %s", count, info->key, info->explanation);
    }
}

static void print_slowest(const struct summary *summary)
{
    const struct slow_request *slowest = summary->slow->slowest;
    if (summary->slow->total)
        log_note("%" PRIu64 " request%s took %s or more; the slowest:", summary->slow->total,
                 text_plural(summary->slow->total),
                 duration_format(summary->options->slower_than_ns).text);
    for (size_t i = 0; i < summary->slow->listed; i++)
        log_note("  %9s  %s (pid %d%s)", duration_format(slowest[i].ns).text, slowest[i].endpoint,
                 slowest[i].pid, slowest[i].finished ? "" : ", not seen to end");
}

static void print_calls(const struct summary *summary)
{
    const struct tally *tally = &summary->tally;
    if (summary->calls == CALLS_UNKNOWN)
        log_note("no probe saw the calls, so their counts are unknown");
    else if (summary->calls != CALLS_NOT_ASKED)
        log_note("%" PRIu64 " call%s counted%s", tally->calls.kept, text_plural(tally->calls.kept),
                 summary->calls == CALLS_EXACT
                     ? ", exactly"
                     : "; there may have been more, as a probe was late, dropped or missing, or "
                       "calls were lost");
    if (tally->calls.lost)
        log_note("  %" PRIu64
                 " lost: they came too fast, the ring was full, or their PHP was not yet known",
                 tally->calls.lost);
    if (tally->calls.without_text)
        log_note("  %" PRIu64
                 " with no text: it could not be read, or was given before phpperf looked",
                 tally->calls.without_text);
    if (tally->calls.past_limit)
        log_note("  over %d markers of one kind, so the rest are " OTHER_CALLS
                 "; raise --max-markers",
                 summary->options->calls.limit);
}

static void print_jobs(const struct tally *tally)
{
    if (tally->jobs.without_name)
        log_note("  %" PRIu64 " in jobs whose name could not be read: they have only their kind, "
                 "and are not listed as requests",
                 tally->jobs.without_name);
    if (tally->jobs.without_id)
        log_note("  %" PRIu64 " in jobs that run in fibers and have no id: they have their label, "
                 "but are not listed as requests; give their rule an id",
                 tally->jobs.without_id);
}

void summary_print(const struct summary *summary)
{
    const struct tally *tally = &summary->tally;
    ARRAY_FOR_EACH (php, summary->runtimes->summaries)
        log_note("PHP %s (%s), layout from %s", php->version, php->path, php->layout_source);
    char waits[48] = "";
    if (summary->options->mode != MODE_CPU)
        snprintf(waits, sizeof(waits), " and %" PRIu64 " wait%s", tally->counts[TALLY_WAITS],
                 text_plural(tally->counts[TALLY_WAITS]));
    uint64_t processes = tally->counts[TALLY_PROCESSES];
    log_note("%" PRIu64 " sample%s%s kept, %" PRIu64 " lost, from %" PRIu64 " process%s in %s",
             tally->counts[TALLY_KEPT], text_plural(tally->counts[TALLY_KEPT]), waits,
             tally_lost(tally), processes, processes == 1 ? "" : "es",
             duration_format(tally->duration_ns).text);
    print_counters(tally);
    print_jobs(tally);
    print_calls(summary);
    print_slowest(summary);
    memory_summary_print(summary);
    hint_print(summary);
}

static json_t *json_text(const char *text)
{
    struct buffer clean = {0};
    text_append_clean(&clean, text, strlen(text));
    json_t *string = json_string(buffer_text(&clean));
    buffer_free(&clean);
    return string;
}

static void add_counters(json_t *stats, const struct tally *tally)
{
    for (int i = 0; i < TALLY_COUNTERS; i++) {
        const struct tally_counter_info *info = tally_counter_info(i);
        if (info->group && !json_object_get(stats, info->group))
            json_object_set_new(stats, info->group, json_object());
        json_object_set_new(info->group ? json_object_get(stats, info->group) : stats, info->key,
                            json_integer((json_int_t)tally->counts[i]));
    }
}

static void add_lists(json_t *stats, const struct summary *summary)
{
    json_t *runtimes = json_array(), *refusals = json_array(), *requests = json_array();
    ARRAY_FOR_EACH (php, summary->runtimes->summaries) {
        json_array_append_new(
            runtimes, json_pack("{so so so so sb}", "version", json_text(php->version), "sapi",
                                json_text(php->sapi), "path", json_text(php->path), "layout_source",
                                json_text(php->layout_source), "checked_live", php->checked));
    }
    ARRAY_FOR_EACH (reason, summary->runtimes->refusals)
        json_array_append_new(refusals, json_text(*reason));
    const struct slow_request *slowest = summary->slow->slowest;
    for (size_t i = 0; i < summary->slow->listed; i++)
        json_array_append_new(
            requests, json_pack("{so si sI sb}", "endpoint", json_text(slowest[i].endpoint), "pid",
                                slowest[i].pid, "duration_ns", (json_int_t)slowest[i].ns,
                                "finished", slowest[i].finished));
    json_object_set_new(stats, "runtimes", runtimes);
    json_object_set_new(stats, "refusals", refusals);
    json_object_set_new(stats, "slowest_requests", requests);
}

void summary_write_json(const struct summary *summary, FILE *out)
{
    const struct tally *tally = &summary->tally;
    json_t *stats = json_pack(
        "{si ss si sI sI ss?}", "format_version", STATS_FORMAT_VERSION, "mode",
        summary->options->memory ? "memory" : profile_mode_name(summary->options->mode), "hz",
        summary->hz, "duration_ns", (json_int_t)tally->duration_ns, "first_sample_ns",
        (json_int_t)tally->first_sample_ns, "empty_reason", hint_why_empty(summary));
    add_counters(stats, tally);
    add_lists(stats, summary);
    memory_summary_add_json(stats, summary);
    if (summary->calls != CALLS_NOT_ASKED)
        json_object_set_new(
            stats, "calls",
            json_pack("{ss sI sI sI sI}", "counts", call_counts_name(summary->calls), "kept",
                      (json_int_t)tally->calls.kept, "lost", (json_int_t)tally->calls.lost,
                      "without_text", (json_int_t)tally->calls.without_text, "past_limit",
                      (json_int_t)tally->calls.past_limit));
    json_object_set_new(stats, "jobs",
                        json_pack("{sI sI}", "without_name", (json_int_t)tally->jobs.without_name,
                                  "without_id", (json_int_t)tally->jobs.without_id));
    json_dumpf(stats, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(stats);
}

int summary_exit_status(const struct summary *summary)
{
    const uint64_t *counts = summary->tally.counts;
    bool is_unusable =
        (summary->runtimes->refusals.count && !summary->has_usable_php) ||
        counts[TALLY_LOST_WRONG_LAYOUT] ||
        (summary->options->memory && probes_see_no_growth(&summary->runtimes->probes));
    bool has_failed = is_unusable && !counts[TALLY_KEPT] && !counts[TALLY_WAITS];
    return summary->command_status ?: has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
