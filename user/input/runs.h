/* The runs of one command that a folder holds, each by itself. */
#pragma once

#include "input/input.h"

/* Calls `visit` for each pprof file of the folder that is one whole run. Any other path has none.
 */
int input_visit_runs(const char *path, const struct input_options *options,
                     void (*visit)(void *context, const struct profile *run), void *context,
                     struct error *error);
