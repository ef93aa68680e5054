/*
 * Lets go of PHP binaries that no longer run. Each start of a container can bring a new file, so a
 * long run would otherwise reach its limits, and keep every one of them open.
 */
#include <string.h>

#include "base/clock.h"
#include "target/tracker.h"

#define NEW_RUNTIMES_PER_SWEEP 32
/* Near the limits no new runtime may get in, so there time brings the sweeps too. */
#define CROWDED_RUNTIMES (MAX_ENGINES / 2)
#define CROWDED_INTERVAL_NS (5 * NS_PER_S)
/* An exec can take up an engine just as its binaries go, so the engine goes a sweep later. */
#define SWEEPS_TO_REMOVE_BINARIES 2
#define SWEEPS_TO_REMOVE_ENGINE 3

/* Returns the engines that are to stay. */
static struct engine_set age_engines(struct tracker *tracker)
{
    struct runtimes *runtimes = &tracker->runtimes;
    struct engine_set running = {0}, leaving = {0}, staying = {0};
    sampler_mark_running_engines(tracker->sampler, &running);
    for (const struct sampled_process *each = tracker->sampled.by_pid; each; each = each->hh.next)
        running.has[each->engine] = true;
    for (uint32_t engine = 1; engine < MAX_ENGINES; engine++) {
        if (!runtimes_find(runtimes, engine))
            continue;
        uint8_t idle = running.has[engine] ? 0 : runtimes->idle_sweeps[engine] + 1;
        runtimes->idle_sweeps[engine] = idle;
        leaving.has[engine] = idle >= SWEEPS_TO_REMOVE_BINARIES;
        staying.has[engine] = idle < SWEEPS_TO_REMOVE_ENGINE;
        if (!staying.has[engine])
            sampler_remove_engine(tracker->sampler, engine);
    }
    sampler_remove_binaries(tracker->sampler, &leaving);
    return staying;
}

static bool is_due(const struct runtimes *runtimes, size_t held, int64_t now)
{
    return held >= runtimes->left_by_sweep + NEW_RUNTIMES_PER_SWEEP ||
           (held >= CROWDED_RUNTIMES && now - runtimes->last_sweep_ns >= CROWDED_INTERVAL_NS);
}

void tracker_sweep(struct tracker *tracker, int64_t now_ns)
{
    struct runtimes *runtimes = &tracker->runtimes;
    if (!examiner_is_idle(tracker->examiner))
        return;
    if (probes_sweep(&runtimes->probes)) {
        /* A file that has lost its probes gets them again once a process of it is examined. */
        struct engine_set all;
        memset(&all, true, sizeof(all));
        sampler_remove_binaries(tracker->sampler, &all);
        examiner_forget_places(tracker->examiner);
    }
    struct php_finder *finder = examiner_finder(tracker->examiner);
    if (!is_due(runtimes, php_finder_count(finder), now_ns))
        return;
    runtimes->last_sweep_ns = now_ns;

    struct engine_set wanted = age_engines(tracker);
    const struct php_runtime *kept[MAX_ENGINES];
    size_t count = 0;
    /* The first runtime with an engine stands for all its copies. */
    ARRAY_FOR_EACH (known, runtimes->known) {
        if (!wanted.has[known->engine])
            continue;
        wanted.has[known->engine] = false;
        kept[count] = known->php;
        runtimes->known.items[count++] = *known;
    }
    runtimes->known.count = count;
    php_finder_keep_only(finder, kept, count);
    runtimes->left_by_sweep = php_finder_count(finder);
}
