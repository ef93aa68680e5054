/* The functions that grew and shrank between two profiles. */
#pragma once

#include "output/output.h"

/* Prints at most `rows` of each. The times of `before` are multiplied by `scale`. */
void diff_table_print(FILE *out, const struct profile *before, const struct profile *after,
                      double scale, const struct output_options *options, size_t rows);
