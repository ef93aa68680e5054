#include "cmd/hints.h"

#include "base/clock.h"
#include "base/log.h"

#define WALL_ADVICE "to see where it waits, use --mode wall"
/* A shorter run, or one with more of it on a CPU, may be what the user wanted to see. */
#define LEAST_WAITING_RUN_NS (500 * NS_PER_MS)
#define MOST_CPU_PARTS 10

static bool has_kept_any(const struct summary *summary)
{
    const uint64_t *counts = summary->tally.counts;
    return summary->options->slower_than_ns ? summary->slow->total
                                            : counts[TALLY_KEPT] || counts[TALLY_WAITS];
}

const char *hint_why_empty(const struct summary *summary)
{
    const struct session_options *options = summary->options;
    if (has_kept_any(summary))
        return NULL;
    if (summary->runtimes->refusals.count && !summary->has_usable_php)
        return "the PHP that was found has no usable layout, as said above";
    if (!summary->has_seen_php)
        return options->target.command
                   ? "the command ran no PHP, or none for long enough to be recognised"
                   : "no PHP process was running";
    if (options->memory && probes_see_no_growth(&summary->runtimes->probes))
        return NO_GROWTH_TO_SEE;
    if (options->target.match && !summary->tally.counts[TALLY_PROCESSES])
        return "no PHP whose command line fits --match was at work; 'pgrep -af PATTERN' lists "
               "those that fit";
    if (options->slower_than_ns)
        return "no request took as long as --slower-than; lower it, or record for longer (a "
               "command-line script has no requests)";
    if (options->endpoints.filter)
        return "no sample was in a request that matches --endpoint; --by endpoint lists them";
    if (tally_lost(&summary->tally) > summary->tally.counts[TALLY_LOST_REFUSED])
        return "every sample was lost; the run's last lines count them by cause";
    if (options->memory)
        return "no heap grew past its highest size since the run began; 'phpperf heap' shows what "
               "one holds";
    if (options->mode != MODE_CPU || summary->activity == PHP_IDLE)
        return "PHP was idle, between requests; record while it has some to serve";
    if (summary->activity == PHP_BUSY)
        return "PHP was never on a CPU when the timer fired; " WALL_ADVICE;
    return "PHP was never on a CPU when the timer fired; for a process that waits use --mode "
           "wall, and for a short one a higher -F";
}

static bool misses_waiting(const struct summary *summary)
{
    const struct tally *tally = &summary->tally;
    int64_t cpu_ns = (int64_t)tally->counts[TALLY_TICKS] * (NS_PER_S / summary->hz);
    bool is_at_work = summary->activity == PHP_BUSY ||
                      (summary->activity == PHP_GONE && summary->options->target.command);
    return summary->options->mode == MODE_CPU && !summary->options->memory && is_at_work &&
           tally->duration_ns >= LEAST_WAITING_RUN_NS &&
           cpu_ns < tally->duration_ns / MOST_CPU_PARTS;
}

void hint_print(const struct summary *summary)
{
    const char *reason = hint_why_empty(summary);
    /* A wait counts when it ends. */
    bool is_pending =
        !summary->has_ended && summary->options->mode != MODE_CPU && summary->activity == PHP_BUSY;
    if (reason && !is_pending)
        log_warning("%s: %s", summary->has_ended ? "the profile is empty" : "no sample so far",
                    reason);
    else if (misses_waiting(summary))
        log_note("PHP was on a CPU for under a tenth of the time; " WALL_ADVICE);
}
