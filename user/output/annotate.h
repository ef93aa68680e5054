/* A function's source, with time by line. */
#pragma once

#include "output/output.h"

/* Prints each function that `chosen` accepts the name of, the costliest first. */
int annotate_functions(FILE *out, const struct profile *profile,
                       bool (*chosen)(const char *name, const void *context), const void *context,
                       struct error *error);
/* A note for whoever reads time by line, if some lines are the starts of the JIT's traces. */
void annotate_explain_traces(const struct profile *profile);
