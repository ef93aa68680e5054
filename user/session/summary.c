/* The end of a run: its tally, in words and as JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "session/state.h"

#define STATS_FORMAT_VERSION 1

void session_tally(struct session *session, struct tally *tally)
{
    const struct counters *kernel = &session->counters;
    sampler_read_counters(session->sampler, &session->counters);
    *tally = session->tally;
    tally->duration_ns = (session->stopped ? session->end_ns : clock_now_ns()) - session->start_ns;
    uint64_t *counts = tally->counts;
    counts[TALLY_TICKS] = kernel->ticks + session->tracker.not_ready;
    counts[TALLY_LOST_NOT_READY] = session->tracker.not_ready;
    counts[TALLY_LOST_RING_FULL] = kernel->ring_full;
    counts[TALLY_LOST_REFUSED] += kernel->refused;
    counts[TALLY_LOST_WRONG_LAYOUT] = kernel->wrong_layout;
    counts[TALLY_LOST_UNREADABLE] = kernel->unreadable;
    counts[TALLY_LOST_TOO_COSTLY] = kernel->too_costly;
    counts[TALLY_LOST_WAITS] += kernel->waits_lost;
    counts[TALLY_EVENTS_LOST] = kernel->events_lost;
    counts[TALLY_PROCESSES] = roster_total(session->roster);
    if (session->waits)
        counts[TALLY_WAITS] = waits_measured(session->waits);
    if (session->slow) {
        counts[TALLY_FILTERED] += slow_counts(session->slow).ticks_left_out;
        counts[TALLY_LOST_HELD_TOO_MANY] = slow_counts(session->slow).ticks_lost;
        counts[TALLY_LOST_WAITS] += slow_counts(session->slow).waits_lost;
    }
}

void session_show_refusals(struct session *session)
{
    for (; session->refusals_shown < session->runtimes.refusals.count; session->refusals_shown++)
        log_warning("not sampled: %s", session->runtimes.refusals.items[session->refusals_shown]);
}

static bool is_empty(const struct session *session, const struct tally *tally)
{
    if (session->slow)
        return !slow_counts(session->slow).requests;
    return !tally->counts[TALLY_KEPT] && !tally->counts[TALLY_WAITS];
}

static const char *why_empty(const struct session *session, const struct tally *tally)
{
    const struct session_options *options = session->options;
    if (!is_empty(session, tally))
        return NULL;
    if (session->runtimes.refusals.count)
        return "the PHP that was found has no usable layout, as said above";
    if (!session->tracker.php_seen && !tally->counts[TALLY_PROCESSES])
        return options->target.command
                   ? "the command ran no PHP, or none for long enough to be recognised"
                   : "no PHP process was running";
    if (session->slow)
        return "no request took as long as --slower-than; lower it, or record for longer (a "
               "command-line script has no requests)";
    if (options->endpoint_filter)
        return "no sample was in a request that matches --endpoint; --by endpoint lists them";
    if (tally_lost(tally))
        return "every sample was lost, as counted above";
    if (options->mode == MODE_CPU)
        return "PHP was never on a CPU when the timer fired; for a process that waits use --mode "
               "wall, and for a short one a higher -F";
    return "PHP was idle: no thread had a PHP frame";
}

static void print_counters(const struct tally *tally)
{
    for (int i = 0; i < TALLY_COUNTERS; i++) {
        const struct tally_counter_info *info = tally_counter_info(i);
        uint64_t count = tally->counts[i];
        if (count && info->group)
            log_note("  %" PRIu64 " %s (%s): %s", count, info->group, info->key, info->explanation);
        else if (count && (i == TALLY_FILTERED || i == TALLY_INEXACT_LINE ||
                           i == TALLY_PROCESSES_OVER_LIMIT || i == TALLY_EVENTS_LOST))
            log_note("  %" PRIu64 " %s", count, info->explanation);
    }
}

static void print_slowest(const struct session *session)
{
    size_t count;
    const struct slow_request *slowest = slow_slowest(session->slow, &count);
    if (count)
        log_note("%" PRIu64 " requests took %s or more; the slowest:",
                 slow_counts(session->slow).requests,
                 duration_format(session->options->slower_than_ns).text);
    for (size_t i = 0; i < count; i++)
        log_note("  %9s  %s (pid %d%s)", duration_format(slowest[i].ns).text, slowest[i].endpoint,
                 slowest[i].pid, slowest[i].finished ? "" : ", not seen to end");
}

void session_print_tally(struct session *session)
{
    struct tally tally;
    session_tally(session, &tally);
    ARRAY_FOR_EACH (php, session->runtimes.summaries)
        log_note("PHP %s (%s), layout from %s", php->version, php->path, php->layout_source);
    char waits[48] = "";
    if (session->waits)
        snprintf(waits, sizeof(waits), " and %" PRIu64 " waits", tally.counts[TALLY_WAITS]);
    uint64_t processes = tally.counts[TALLY_PROCESSES];
    log_note("%" PRIu64 " samples%s kept, %" PRIu64 " lost, from %" PRIu64 " process%s in %s",
             tally.counts[TALLY_KEPT], waits, tally_lost(&tally), processes,
             processes == 1 ? "" : "es", duration_format(tally.duration_ns).text);
    print_counters(&tally);
    if (session->slow)
        print_slowest(session);
    const char *reason = why_empty(session, &tally);
    if (reason)
        log_warning("the profile is empty: %s", reason);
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

static void add_lists(json_t *stats, const struct session *session)
{
    json_t *runtimes = json_array(), *refusals = json_array(), *requests = json_array();
    ARRAY_FOR_EACH (php, session->runtimes.summaries) {
        json_array_append_new(
            runtimes, json_pack("{so so so so sb}", "version", json_text(php->version), "sapi",
                                json_text(php->sapi), "path", json_text(php->path), "layout_source",
                                json_text(php->layout_source), "checked_live", php->checked));
    }
    ARRAY_FOR_EACH (reason, session->runtimes.refusals)
        json_array_append_new(refusals, json_text(*reason));
    size_t count = 0;
    const struct slow_request *slowest = session->slow ? slow_slowest(session->slow, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            requests, json_pack("{so si sI sb}", "endpoint", json_text(slowest[i].endpoint), "pid",
                                slowest[i].pid, "duration_ns", (json_int_t)slowest[i].ns,
                                "finished", slowest[i].finished));
    json_object_set_new(stats, "runtimes", runtimes);
    json_object_set_new(stats, "refusals", refusals);
    json_object_set_new(stats, "slowest_requests", requests);
}

void session_write_stats(struct session *session, FILE *out)
{
    struct tally tally;
    session_tally(session, &tally);
    json_t *stats =
        json_pack("{si ss si sI sI ss?}", "format_version", STATS_FORMAT_VERSION, "mode",
                  profile_mode_name(session->options->mode), "hz", session->hz, "duration_ns",
                  (json_int_t)tally.duration_ns, "first_sample_ns",
                  (json_int_t)tally.first_sample_ns, "empty_reason", why_empty(session, &tally));
    add_counters(stats, &tally);
    add_lists(stats, session);
    json_dumpf(stats, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(stats);
}

int session_exit_status(const struct session *session)
{
    if (session->scope.launch.status)
        return session->scope.launch.status;
    bool all_refused = session->runtimes.refusals.count && !session->tally.counts[TALLY_KEPT] &&
                       !(session->waits && waits_measured(session->waits));
    return all_refused ? EXIT_FAILURE : EXIT_SUCCESS;
}
