/* Whether a profile got worse by more than a bound. docs/diff.md has the rules. */
#pragma once

#include "analysis/growth.h"

#define DEFAULT_DRIFT 0.5
#define MAX_NAMED_CAUSES 5

/* Here and in a verdict, 0.05 is 5% of the total before. */
struct gate {
    double bound;
    double drift;     /* the most that the machine's speed differs between the runs */
    double run_noise; /* that of the total, from several runs on each side; 0: not known */
};

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_REGRESSED,
    /* The rest are undecided. */
    OUTCOME_FEW_SAMPLES,
    OUTCOME_MAYBE_DRIFT,   /* the total passed the bound, but all grew alike */
    OUTCOME_FEW_RUNS,      /* the same, and runs differ by as much */
    OUTCOME_NO_YARDSTICK,  /* the total is fixed, and nearly all in one function */
    OUTCOME_MISSING_CALLS, /* calls are compared, and some were not counted */
};

struct verdict {
    struct gate gate;
    enum outcome outcome;
    double growth, noise;             /* without the factor */
    double total_growth, total_noise; /* as recorded, but for waiting for a CPU */
    double cpu_wait_growth;
    double factor;                  /* by which the code that did not change differs */
    double wait_factor;             /* the same for its waits */
    bool is_saturated;              /* so growth of everything alike cannot show */
    bool is_busy;                   /* PHP waited much for a CPU, so its other waits say less */
    bool is_general;                /* everything grew, by more than the drift */
    double samples, samples_needed; /* in each profile, to bring total_noise down to the bound */
    growth_causes causes;           /* of a regression, largest first; `growth` is as above */
};

/* Waiting for a CPU tells of the machine's load, not of the code, and does not count. */
double verdict_counted_total(const struct profile *profile);
/* What makes those totals equal. */
double verdict_scale_of_shares(const struct profile *before, const struct profile *after);
/* ARRAY_FREE its causes. */
struct verdict verdict_of(const struct comparison *comparison, struct gate gate);
/* Names groups in place of functions. `grouped` is its comparison after comparison_group_by(). */
void verdict_name_groups(struct verdict *verdict, const struct comparison *grouped);

static inline bool verdict_is_undecided(const struct verdict *verdict)
{
    return verdict->outcome > OUTCOME_REGRESSED;
}
