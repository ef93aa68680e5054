/* Tables of functions, files, packages, labels and callers, as text. */
#pragma once

#include <stdio.h>

#include "analysis/neighbours.h"
#include "analysis/ranking.h"
#include "output/output.h"

/*
 * The table that the options ask for by themselves: that of packages with --by package, unless the
 * profile's producer has labelled those; else that of functions. It changes `options`, into which
 * the result points.
 */
struct ranking_query ranking_usual_query(const struct profile *profile,
                                         struct output_options *options, size_t rows);
void ranking_print(FILE *out, const struct profile *profile, const struct ranking *ranking);
void neighbourhoods_print(FILE *out, const struct profile *profile,
                          const struct neighbourhoods *found);
