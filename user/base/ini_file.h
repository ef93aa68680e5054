/* INI, as people type it: the syntax of the agent's configuration and of rules. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct ini_format {
    int version; /* the file starts with "version = N" */
    const char *usual_heading;
    /* `name` is NULL if the closing bracket is missing. */
    int (*heading)(void *context, const char *name, int line, struct error *error);
    int (*setting)(void *context, const char *key, const char *value, int line,
                   struct error *error);
};

/* Stops at the first error, and gives its line. */
int ini_file_parse(const struct ini_format *format, void *context, const char *text, size_t size,
                   int *line, struct error *error);
