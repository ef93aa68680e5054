/* Waits off the CPU that have begun and not yet ended, by thread. */
#pragma once

#include "sampler/sampler.h"
#include "session/observation.h"

struct wait {
    struct observation observation; /* with stack 0 for a wait that is left out */
    uint64_t since;                 /* as the kernel has it: 0 if it began before we watched */
    int64_t reported_until;
    uint8_t thinning; /* it stands for 1 << thinning waits */
};

/* Matches no wait's `since`. */
#define NO_WAIT UINT64_MAX

struct waits;

struct waits *waits_new(observation_handler *deliver, void *context);
void waits_free(struct waits *waits);

/* Replaces the thread's wait, unless the same one is known with less thinning. */
void waits_begin(struct waits *waits, const struct wait *wait);
/* A wait with another `since` has lost its end, and is dropped. */
void waits_end(struct waits *waits, pid_t tid, uint64_t since, int64_t time);
const struct wait *waits_find(const struct waits *waits, pid_t tid);
/* Reports, up to `now`, each wait that the kernel shows as still going on. */
void waits_flush(struct waits *waits, const struct sampler *sampler, int64_t now);
void waits_move(struct waits *waits, struct symbol_copier *copier);
uint64_t waits_measured(const struct waits *waits);
