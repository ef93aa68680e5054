/* Has each PHP process looked at for what to probe, as pools can load different extensions. */
#include "base/clock.h"
#include "php/allocator.h"
#include "php/handlers.h"
#include "target/tracker.h"

static pid_t *find_awaited(const struct tracker *tracker, pid_t pid)
{
    ARRAY_FOR_EACH (awaited, tracker->awaited)
        if (*awaited == pid)
            return awaited;
    return NULL;
}

bool tracker_awaits_places(const struct tracker *tracker, pid_t pid)
{
    return find_awaited(tracker, pid);
}

static void check_allocator(struct probes *probes, const struct php_process *php)
{
    int result = php_process_usage(php, &(struct php_usage){0}, NULL);
    probes->has_seen_heap |= result != -ENODEV;
    if (result == -ENODEV)
        probes_note_lack(probes, "a PHP does not use its own allocator, so it has no heap to "
                                 "watch; start it without USE_ZEND_ALLOC=0");
}

void tracker_apply_places(struct tracker *tracker, struct examination *answer)
{
    pid_t *awaited = find_awaited(tracker, answer->pid);
    if (awaited)
        *awaited = tracker->awaited.items[--tracker->awaited.count];
    struct probes *probes = &tracker->runtimes.probes;
    bool is_late = answer->result == 0 && probes_add_places(probes, &answer->places) &&
                   !answer->is_held && !php_is_unused(&answer->php);
    if (answer->result == 0 && answer->wishes.growth)
        check_allocator(probes, &answer->php);
    /* If this one started too slowly or ended too soon, the next request brings us back. */
    runtimes_mark_requests(&tracker->runtimes, answer->php.runtime);
    /* One that has ended may have had other extensions, unless it is a fork of one that we know. */
    uint64_t *known = &tracker->probed_lineages[answer->lineage % PROBED_LINEAGES];
    if (answer->result == 0)
        *known = answer->lineage;
    if (is_late || (answer->result == -ESRCH && (!*known || *known != answer->lineage)))
        probes->last_gap_ns = clock_now_ns();
    places_free(&answer->places);
}

void tracker_find_places(struct tracker *tracker, pid_t pid, uint64_t lineage, enum urgency urgency)
{
    struct process process;
    if (!tracker->runtimes.probes.sampler)
        return;
    if (!sampler_get_process(tracker->sampler, pid, &process) ||
        !runtimes_find(&tracker->runtimes, process.engine)) {
        tracker_apply_places(tracker, &(struct examination){.lineage = lineage, .result = -ESRCH});
        return;
    }
    struct examination job = {.kind = EXAMINE_PLACES,
                              .pid = pid,
                              .lineage = process.lineage,
                              .php = runtimes_process(&tracker->runtimes, pid, &process),
                              .rules = tracker->rules,
                              .wishes = tracker->runtimes.probes.wishes,
                              .is_held = urgency == WHILE_HELD};
    if (urgency == IN_BACKGROUND) {
        if (!examiner_submit(tracker->examiner, &job))
            tracker->runtimes.probes.last_gap_ns = clock_now_ns();
        else if (tracker->probed_lineages[job.lineage % PROBED_LINEAGES] != job.lineage)
            ARRAY_PUSH(tracker->awaited, pid);
        return;
    }
    examiner_run(tracker->examiner, &job);
    tracker_apply_places(tracker, &job);
}
