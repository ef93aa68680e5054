/* What a run kept and lost, by cause. */
#pragma once

#include <stdint.h>

enum tally_counter {
    TALLY_TICKS,    /* timer ticks delivered on a PHP thread of the target */
    TALLY_KEPT,     /* of those, the ones in the profile */
    TALLY_FILTERED, /* left out on request, as by --endpoint */
    TALLY_WAITS,    /* waits off the CPU in the profile */
    TALLY_LOST_RING_FULL,
    TALLY_LOST_NOT_READY, /* the process was still being examined, or PHP had not started */
    TALLY_LOST_REFUSED,   /* no usable layout */
    TALLY_LOST_WRONG_LAYOUT,
    TALLY_LOST_UNREADABLE,
    TALLY_LOST_TOO_COSTLY,
    TALLY_LOST_HELD_TOO_MANY,
    TALLY_LOST_PROFILE_FULL,
    TALLY_LOST_WAITS,
    TALLY_PARTIAL_UNREADABLE, /* kept, with a marker in the stack */
    TALLY_PARTIAL_INVALID,
    TALLY_PARTIAL_TOO_DEEP,
    TALLY_PARTIAL_SWITCHING,
    TALLY_INEXACT_LINE,
    TALLY_PROCESSES,
    TALLY_PROCESSES_OVER_LIMIT,
    TALLY_EVENTS_LOST,
    TALLY_UNKNOWN_RECORDS,
    TALLY_NAMES_SENT,
    TALLY_COUNTERS
};

struct tally {
    uint64_t counts[TALLY_COUNTERS];
    struct {
        uint64_t kept, lost;   /* of those that probes saw */
        uint64_t without_text; /* whose marker has only its kind */
        uint64_t past_limit;   /* markers, of samples too, that were put together */
    } calls;
    struct {
        uint64_t without_name, without_id; /* samples, in jobs that are therefore not listed */
    } jobs;
    int64_t duration_ns;
    int64_t first_sample_ns; /* from the start of phpperf; 0 if there was none */
};

struct tally_counter_info {
    const char *group; /* "lost", "partial" or NULL */
    const char *key;   /* in --stats and in metrics */
    const char *explanation;
};

const struct tally_counter_info *tally_counter_info(enum tally_counter counter);
uint64_t tally_lost(const struct tally *tally);
