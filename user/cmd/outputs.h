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
    bool any_label;       /* set before parsing: --by takes any key, as files of other tools have */
    bool reads_variables; /* so --by may name one */
    /*
     * Set before parsing: the command's own formats, whose names and endings come before the usual
     * ones. They need no ending. Their writers find what they need in options.context.
     */
    const struct output_format *own_formats;
    size_t own_format_count;
};

/* A child parser whose input is a struct outputs, zeroed but for what is set before parsing. */
extern const struct argp outputs_argp;
/* The same, whose help names only the formats that can show a difference. */
extern const struct argp diff_outputs_argp;

/* Adds an output as -o would. */
void outputs_add(struct outputs *outputs, const char *path);
/*
 * Settles each format and opens each file, or none. A format comes from the ending, else -f, else
 * `fallback` for "-"; for a lone output -f comes first.
 */
int outputs_open(struct outputs *outputs, const char *fallback, struct error *error);
/* What the opened outputs can show, and so is worth recording: lines, and LABEL_BITs. */
bool outputs_need_lines(const struct outputs *outputs);
bool outputs_need_slices(const struct outputs *outputs);
unsigned outputs_labels(const struct outputs *outputs);
/*
 * Writes and commits every output, going on past one that fails. For --by package it labels the
 * profile, and options.before, by packages_label().
 */
int outputs_write(struct outputs *outputs, const struct profile *profile, struct error *error);
void outputs_discard(struct outputs *outputs);
