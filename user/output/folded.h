/*
 * Folded stacks: "root;caller;leaf COUNT" lines. Three escapes keep a name in one piece: \x3b for
 * a semicolon, \x20 for a space that a reader would take for a separator, and \x5c for a backslash
 * that would read as one of these three.
 */
#pragma once

#include "output/output.h"

int folded_write(FILE *out, const struct profile *profile, const struct output_options *options,
                 struct error *error);
