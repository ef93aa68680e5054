/* Differential flame graphs. */
#pragma once

#include "output/output.h"

/* Whether both know how long they ran, and so are compared by rate rather than by share. */
bool diff_uses_durations(const struct profile *before, const struct profile *after);
/*
 * What to multiply the times of `before` by, to compare them with those of `after`: the ratio of
 * the runs' lengths, or else of their totals.
 */
double diff_scale(const struct profile *before, const struct profile *after);
