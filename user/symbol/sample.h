/* What one thread did: a tick of the timer, a wait, or the start of a call that is counted. */
#pragma once

#include <sys/types.h>

#include "symbol/symbols.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE, /* it waits for a CPU */
    THREAD_BLOCKED
};
#define THREAD_STATES (THREAD_BLOCKED + 1)

struct sample {
    struct symbols *symbols; /* the generation of its stack and labels */
    uint32_t stack, labels;
    enum thread_state state;
    bool is_continued; /* an earlier sample has the start of this wait */
    bool is_call;      /* it is running, its `ns` is 0, and its stack ends in the call's marker */
    int64_t ns;        /* one period, or the part of a wait that had not been reported yet */
    int64_t time_ns;   /* when that ended, by clock_now_ns() */
    pid_t pid, tid;
    uint64_t lineage; /* the same for all forks of one exec */
    uint64_t request; /* the id of the request that it belongs to; 0 between requests */
};

static inline bool sample_is_tick(const struct sample *sample)
{
    return sample->state == THREAD_RUNNING && !sample->is_call;
}
