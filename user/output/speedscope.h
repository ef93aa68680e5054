/* speedscope's own JSON, as one sampled profile. */
#pragma once

#include "output/output.h"

int speedscope_write(FILE *out, const struct profile *profile, const struct output_options *options,
                     struct error *error);
