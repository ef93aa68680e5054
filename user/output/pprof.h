/* gzipped pprof: see profile/pprof.h. */
#pragma once

#include "output/output.h"

int pprof_write(FILE *out, const struct profile *profile, const struct output_options *options,
                struct error *error);
