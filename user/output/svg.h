/* A flame graph as a picture: no script, and nothing that an image viewer lacks. */
#pragma once

#include "output/output.h"

int svg_write(FILE *out, const struct profile *profile, const struct output_options *options,
              struct error *error);
int svg_write_diff(FILE *out, const struct profile *before, const struct profile *after,
                   const struct output_options *options, struct error *error);
