/*
 * The parts of two profiles that could have changed: each function with all that it calls, and each
 * by itself. One is taken out at a time, and the others are then summed again without its stacks.
 */
#pragma once

#include "analysis/comparison.h"

#define MAX_BATCHES 32

/* One side's value, which for that before is scaled. */
struct amount {
    double value;
    double sampled;              /* what has the noise of sampling: waits have far less */
    double batches[MAX_BATCHES]; /* its parts, by stretches of time */
};

struct amounts {
    struct amount before, after;
};

struct suspect {
    struct amounts amounts;
    double depth; /* the mean, in frames from the root */
};

struct suspect_store;

struct suspects {
    /* Two for each name: see SUSPECT_WITH_CALLEES. */
    struct suspect *items;
    uint32_t count;
    struct amounts all; /* that has not been taken */
    /* The lengths of the batches; all 0 unless both runs are steady stretches of time. */
    struct amounts lengths;
    struct suspect_store *store;
};

#define SUSPECT_WITH_CALLEES(name) (2 * (name))
/* With the internal functions that it calls. */
#define SUSPECT_BY_ITSELF(name) (2 * (name) + 1)

/* What a suspect's change comes down to. */
struct culprit {
    const char *name;
    struct values values; /* of the suspect, or of its part that `name` calls */
    const char *inside; /* the function or marker beneath it that has most of the change, or NULL */
    const char *caller; /* the application's function that most of it comes through, or NULL */
    uint32_t around;    /* the suspect that it could have taken work over from, or 0 */
};

/* Of the entries whose state has its bit in `states`. */
struct suspects suspects_new(const struct comparison *comparison, unsigned states);
void suspects_free(struct suspects *suspects);
/* `ratio` is that of after to before in code that did not change. */
struct culprit suspects_take(struct suspects *suspects, uint32_t id, double ratio);

void amounts_add(struct amounts *sum, const struct amounts *added, double times);
