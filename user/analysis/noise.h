/* How much a value differs between two profiles by the chance of sampling alone. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

/* A row of a table is past the noise by chance about once in 370 times. */
#define NOISE_DEVIATIONS 3

/* What one sample of each profile is worth, once that before is scaled. Zeros: there is no noise.
 */
struct noise {
    double before, after;
};

/* Only time and samples have any: calls are counted, and other columns do not state their own. */
struct noise noise_between(const struct profile *before, const struct profile *after, double scale);

/*
 * The variance of `after - before` if nothing changed, with `before` scaled: that of two counts of
 * chance events, whose common mean is estimated from both.
 */
double noise_variance(struct noise noise, double before, double after);
/* The largest change that is within the noise: NOISE_DEVIATIONS * sqrt(variance). */
double noise_of_change(struct noise noise, double before, double after);

/* As NOISE_DEVIATIONS, for a variance that is itself estimated, with so many degrees of freedom. */
double noise_deviations_for_estimate(double freedom);
/* The deviations that chance takes any of `count` values past about once in 500 times. */
double noise_deviations_for_many(size_t count);

#define NOISE_LEAST_RUNS 3

/* The totals of several runs of one command. */
typedef ARRAY(double) run_totals;

/* The noise of the change in their mean, as a part of that before. 0 with too few runs. */
double noise_among_runs(const run_totals *before, const run_totals *after, double period);
