/* Callgrind's text format, for KCachegrind and callgrind_annotate. */
#pragma once

#include "output/output.h"

int callgrind_write(FILE *out, const struct profile *profile, const struct output_options *options,
                    struct error *error);
