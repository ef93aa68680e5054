/* Has each PHP process looked at for what to probe, as pools can load different extensions. */
#include "base/clock.h"
#include "php/handlers.h"
#include "target/tracker.h"

void tracker_apply_places(struct tracker *tracker, struct examination *answer)
{
    struct probes *probes = &tracker->runtimes.probes;
    bool is_late = answer->result == 0 && probes_add_places(probes, &answer->places) &&
                   !answer->is_held && !php_is_unused(&answer->php);
    /* If this one started too slowly or ended too soon, the next request brings us back. */
    runtimes_mark_requests(&tracker->runtimes, answer->php.runtime);
    /* It may have made calls that no probe was on, and have ended before that could be seen. */
    if (is_late || (answer->result == -ESRCH && !probes->counting))
        probes->last_gap_ns = clock_now_ns();
    places_free(&answer->places);
}

void tracker_find_places(struct tracker *tracker, pid_t pid, enum urgency urgency)
{
    struct process process;
    if (!tracker->runtimes.probes.sampler)
        return;
    if (!sampler_get_process(tracker->sampler, pid, &process) ||
        !runtimes_find(&tracker->runtimes, process.engine)) {
        tracker_apply_places(tracker, &(struct examination){.result = -ESRCH});
        return;
    }
    struct examination job = {.kind = EXAMINE_PLACES,
                              .pid = pid,
                              .lineage = process.lineage,
                              .php = runtimes_process(&tracker->runtimes, pid, &process),
                              .rules = tracker->rules,
                              .with_outcomes =
                                  sampler_config(tracker->sampler)->flags & CONFIG_REQUESTS,
                              .is_held = urgency == WHILE_HELD};
    if (urgency == IN_BACKGROUND) {
        if (!examiner_submit(tracker->examiner, &job))
            tracker->runtimes.probes.last_gap_ns = clock_now_ns();
        return;
    }
    examiner_run(tracker->examiner, &job);
    tracker_apply_places(tracker, &job);
}
