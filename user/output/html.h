/* The interactive flame graph: web/page.html with a profile inside it. */
#pragma once

#include "output/output.h"

int html_write(FILE *out, const struct profile *profile, const struct output_options *options,
               struct error *error);
int html_write_diff(FILE *out, const struct profile *before, const struct profile *after,
                    const struct output_options *options, struct error *error);
