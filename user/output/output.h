/* The table of output formats. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "profile/profile.h"

#define MAX_BY_LABELS 16

struct output_options {
    bool lines;                    /* name frames "hot (/app/a.php:13)" */
    const char *by[MAX_BY_LABELS]; /* label keys that become root frames, "[pid 42]" */
    size_t by_count;
    bool embed_source;            /* html: include PHP source with time by line */
    const struct profile *before; /* for a differential flame graph */
    double diff_scale;            /* multiplies its values */
    const char *diff_basis; /* what that makes equal, such as "run length"; NULL: do not scale */
    void *context;          /* for the writer of a command's own format */
};

/* Errors of the stream are left for the caller to find. */
typedef void profile_writer(FILE *out, const struct profile *profile,
                            const struct output_options *options);

struct output_format {
    const char *name;
    const char *endings[3]; /* of file names */
    bool binary;
    bool carries_lines;  /* even without options.lines */
    bool carries_calls;  /* their counts, beside the values */
    bool carries_slices; /* of time */
    unsigned labels;     /* LABEL_BITs that it can show even without options.by */
    bool compares;       /* it can show options.before */
    profile_writer *write;
};

const struct output_format *output_formats(size_t *count);
/* NULL if there is none. */
const struct output_format *output_format_by_name(const char *name);
const struct output_format *output_format_by_path(const char *path);
bool output_format_fits_path(const struct output_format *format, const char *path);

bool output_is_by(const struct output_options *options, const char *key);
void output_drop_by(struct output_options *options, const char *key);

/*
 * Prints the `rows` functions with the most self time, and their total; by group with --by. With
 * --by package the rows are packages.
 */
void output_top_functions(FILE *out, const struct profile *profile,
                          const struct output_options *options, size_t rows);

/* Appends the root frame that --by makes of a label: "[pid 42]", or "[no pid]". */
void output_append_label_name(struct buffer *out, const struct profile *profile, uint32_t labels,
                              const char *key);

struct amount_text {
    char text[64];
};
/* "12.3 ms", "4.0 MiB", or a bare count. */
struct amount_text output_amount(const struct profile *profile, int64_t value);
/* Outside a table: "12.3 ms", "4.0 MiB inuse_space", "7 samples". */
struct amount_text output_amount_with_unit(const struct profile *profile, int64_t value);
/* A table's two columns for a time: " 12.5%   1.2 s  ". */
void output_print_time(FILE *out, const struct profile *profile, int64_t ns);
/* 0 if `whole` is. */
double output_percent(int64_t part, int64_t whole);
