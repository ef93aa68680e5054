/* From the record of a sample's variables to what is shown of them. */
#pragma once

#include "php/layout.h"
#include "symbol/symbols.h"
#include "symbol/variable.h"
#include "variable/options.h"

#define OTHER_VALUES "(others)"

struct variables;

/* NULL if the options ask for none. They must last. */
struct variables *variables_new(const struct variable_options *options);
void variables_free(struct variables *variables);
const struct variable_plan *variables_plan(const struct variables *variables);

/* The calls below are about this record, which may be NULL. All must last until they are done. */
void variables_take(struct variables *variables, const struct variables_record *record,
                    const struct sample_record *sample, const struct php_layout *layout);
const struct sample_record *variables_sample(const struct variables *variables);
/* Adds a label for each that was asked for, unless they are for a snapshot. */
uint32_t variables_add_labels(struct variables *variables, struct symbols *symbols,
                              uint32_t labels);
/* Those asked for, then the locals; a local's `frame` is its place in the sample. */
variable_list variables_list(struct variables *variables);
/* From now on, samples are of suspended fibers and generators. */
void variables_begin_suspended(struct variables *variables);
/* How many values, at any level, were torn or could not be read. Another tick may do better. */
size_t variables_flaws(const struct variables *variables);
