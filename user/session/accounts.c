/* What a session says of its run: each profile's times and counts, and the summary. */
#include "base/clock.h"
#include "session/state.h"

static uint64_t calls_lost(const struct session *session)
{
    return session->pipeline->tally.calls.lost + sampler_call_losses(session->sampler);
}

static bool has_gap_since(const struct probes *probes, int64_t from_ns)
{
    return probes->last_gap_ns > from_ns || probes->is_lacking || probes->resting;
}

static enum call_counts judge_counts(const struct session *session, int64_t from_ns, bool has_lost)
{
    const struct probes *probes = &session->tracker.runtimes.probes;
    bool has_gap = has_gap_since(probes, from_ns);
    if (!session->options->calls.rules)
        return CALLS_NOT_ASKED;
    if (!probes->sampler || (!probes->counting && has_gap))
        return CALLS_UNKNOWN;
    return has_gap || has_lost ? CALLS_AT_LEAST : CALLS_EXACT;
}

struct profile *session_new_profile(struct session *session)
{
    struct profile *profile = profile_new_in(session->pipeline->symbols);
    profile_set_time(&profile->info, session->options->mode, NS_PER_S / session->hz);
    if (session->options->memory)
        profile_set_column(&profile->info, GROWTH_COLUMN);
    profile->info.title = symbol_intern_text(profile->symbols, session->title);
    return profile;
}

void session_end_interval(struct session *session, struct profile_info *info)
{
    int64_t end_ns = session->stopped ? session->end_ns : session_flush(session);
    info->period_ns = session->options->memory ? 1 : NS_PER_S / session->hz;
    info->start_epoch_ns = session->interval_start_ns - clock_from_epoch_ns(0);
    info->duration_ns = end_ns - session->interval_start_ns;
    info->whole_runs =
        session_is_whole_command(session) && session->interval_start_ns == session->start_ns;
    uint64_t lost = calls_lost(session);
    info->calls =
        judge_counts(session, session->interval_start_ns, lost != session->calls_lost_before);
    session->calls_lost_before = lost;
    session->interval_start_ns = end_ns;
    session_renew_symbols(session);
}

void session_count_requests(struct session *session, struct profile *profile)
{
    const struct session_options *options = session->options;
    const struct probes *probes = &session->tracker.runtimes.probes;
    bool is_selection = options->endpoints.filter || options->slower_than_ns || options->limit ||
                        options->target.match;
    if (is_selection || !probes->sampler || probes->is_lacking || session->counters.events_lost)
        return;
    profile->info.requests = REQUESTS_STARTED;
    profile_add_requests(profile, 0, (int64_t)requests_started(session->pipeline->requests));
}

void session_conditions(const struct session *session, condition_list *list)
{
    conditions_add_all(list, lookout_conditions(session->lookout));
}

struct summary session_summary(struct session *session)
{
    const struct tracker *tracker = &session->tracker;
    struct counters kernel;
    sampler_read_counters(session->sampler, &kernel);
    struct summary summary = {
        .options = session->options,
        .tally = session->pipeline->tally,
        .runtimes = &tracker->runtimes,
        .slow = requests_slow(session->pipeline->requests),
        .limits = requests_limits(session->pipeline->requests),
        .has_late_probes = has_gap_since(&tracker->runtimes.probes, session->start_ns),
        .hz = session->hz,
        .command_status = session->roots.launch.status,
        .has_ended = session->stopped,
        .has_seen_php = tracker->php_seen || tracker->sampled.by_pid || tracker->sampled.total,
        .has_usable_php = tracker->usable_seen,
        .kernel_ns = (int64_t)kernel.run_ns,
    };
    summary.tally.duration_ns =
        (session->stopped ? session->end_ns : clock_now_ns()) - session->start_ns;
    summary.tally.calls.lost = calls_lost(session);
    summary.calls = judge_counts(session, session->start_ns, summary.tally.calls.lost);
    uint64_t *counts = summary.tally.counts;
    counts[TALLY_TICKS] = kernel.ticks + tracker->not_ready;
    counts[TALLY_LOST_NOT_READY] = tracker->not_ready;
    counts[TALLY_LOST_RING_FULL] = kernel.ring_full;
    counts[TALLY_LOST_REFUSED] += kernel.refused;
    counts[TALLY_LOST_WRONG_LAYOUT] = kernel.wrong_layout;
    counts[TALLY_LOST_UNREADABLE] = kernel.unreadable;
    counts[TALLY_LOST_TOO_COSTLY] = kernel.too_costly;
    counts[TALLY_LOST_WAITS] += kernel.waits_lost;
    counts[TALLY_EVENTS_LOST] = kernel.events_lost;
    counts[TALLY_PROCESSES] = tracker->sampled.total;
    return summary;
}

struct summary session_explain(struct session *session)
{
    struct summary summary = session_summary(session);
    int64_t cpu_ns = (int64_t)summary.tally.counts[TALLY_KEPT] * (NS_PER_S / session->hz);
    if (cpu_ns < summary.tally.duration_ns / 2)
        summary.activity = sleepers_glance(&session->tracker);
    return summary;
}
