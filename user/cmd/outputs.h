/* The options that every command which writes a profile shares: -o, -f, --lines, --by. */
#pragma once

#include <argp.h>

#include "base/outfile.h"
#include "output/output.h"

#define MAX_OUTPUTS 16

struct outputs {
    struct output_options options;
    struct output {
        const char *path;
        const struct output_format *format;
        struct outfile file;
    } items[MAX_OUTPUTS];
    size_t count;
    const struct output_format *format; /* -f */
};

/* A child parser whose input is a zeroed struct outputs. */
extern const struct argp outputs_argp;

/* Adds an output as -o would. */
void outputs_add(struct outputs *outputs, const char *path);
/* Settles each format (-f, else the ending, else `fallback` for "-") and opens each file. */
int outputs_open(struct outputs *outputs, const char *fallback, struct error *error);
/* Writes and commits every output, going on past one that fails. */
int outputs_write(struct outputs *outputs, const struct profile *profile, struct error *error);
void outputs_discard(struct outputs *outputs);
