#include "base/tally.h"

#include <string.h>

static const struct tally_counter_info infos[TALLY_COUNTERS] = {
    [TALLY_TICKS] = {NULL, "ticks", "timer ticks on a PHP thread"},
    [TALLY_KEPT] = {NULL, "kept", "ticks that are in the profile"},
    [TALLY_FILTERED] = {NULL, "filtered",
                        "ticks left out by --endpoint, --slower-than, --match or --limit"},
    [TALLY_WAITS] = {NULL, "waits", "waits off the CPU that are in the profile"},
    [TALLY_LOST_RING_FULL] = {"lost", "ring_full",
                              "the ring was full; lower -F, or raise PHPPERF_RING_KB"},
    [TALLY_LOST_NOT_READY] = {"lost", "not_ready", "the process was not yet known to be PHP"},
    [TALLY_LOST_REFUSED] = {"lost", "refused", "their PHP has no usable layout"},
    [TALLY_LOST_WRONG_LAYOUT] = {"lost", "wrong_layout",
                                 "PHP's globals were not where the layout has them"},
    [TALLY_LOST_UNREADABLE] = {"lost", "unreadable", "PHP's globals were not in memory"},
    [TALLY_LOST_TOO_COSTLY] =
        {"lost", "too_costly",
         "walking such stacks at this rate would take too much CPU; lower -F"},
    [TALLY_LOST_HELD_TOO_MANY] = {"lost", "held_too_many",
                                  "too many were waiting for --slower-than to decide"},
    [TALLY_LOST_PROFILE_FULL] = {"lost", "profile_full",
                                 "their program had filled its share of the profile; raise "
                                 "PHPPERF_PROFILE_MB"},
    [TALLY_LOST_WAITS] = {"lost", "waits",
                          "waits whose stack or end was missed, or that had no room; raise "
                          "PHPPERF_RING_KB"},
    [TALLY_PARTIAL_UNREADABLE] = {"partial", "unreadable",
                                  "a page of the target was not in memory"},
    [TALLY_PARTIAL_INVALID] = {"partial", "invalid", "a frame was being freed, or made no sense"},
    [TALLY_PARTIAL_TOO_DEEP] = {"partial", "too_deep", "the stack was deeper than 4,096 frames"},
    [TALLY_PARTIAL_SWITCHING] = {"partial", "switching",
                                 "a fiber or generator was between two callers"},
    [TALLY_INEXACT_LINE] = {NULL, "inexact_lines",
                            "samples with no running line, as the JIT does not keep one"},
    [TALLY_PROCESSES] = {NULL, "processes", "PHP processes sampled"},
    [TALLY_PROCESSES_OVER_LIMIT] = {NULL, "processes_over_limit",
                                    "times a process was passed over; raise --max-processes"},
    [TALLY_EVENTS_LOST] = {NULL, "events_lost",
                           "process and request events that the ring had no room for"},
    [TALLY_UNKNOWN_RECORDS] =
        {NULL, "unknown_records",
         "records of an unknown type or size; is the pinned object phpperf's?"},
    [TALLY_NAMES_SENT] = {NULL, "names_sent", "strings and functions defined by the walker"},
};

const struct tally_counter_info *tally_counter_info(enum tally_counter counter)
{
    return &infos[counter];
}

uint64_t tally_lost(const struct tally *tally)
{
    uint64_t lost = 0;
    for (int i = 0; i < TALLY_COUNTERS; i++)
        if (infos[i].group && !strcmp(infos[i].group, "lost"))
            lost += tally->counts[i];
    return lost;
}
