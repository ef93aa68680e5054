/* How two profiles are made comparable. */
#pragma once

#include "output/output.h"

/* Sets diff_scale and diff_basis: by whole runs, else by length, else by the total. */
void diff_choose_scale(const struct profile *before, const struct profile *after,
                       struct output_options *options);
