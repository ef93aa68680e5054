/* The options of the commands that read profiles: filters, a span of time, limits. */
#pragma once

#include <argp.h>

#include "cmd/options.h"
#include "input/filter.h"
#include "input/input.h"
#include "output/output.h"

#define INPUTS_NONE_PASS                                                                           \
    "no sample passes the filters; a pattern must match a whole name, as "                         \
    "'*Product*' does, and a label must have been recorded"

#define INPUTS_NEEDS_FILES                                                                         \
    "needs each function's file, which this profile lacks; record to a .pb.gz or .html file, or "  \
    "with --lines"

struct inputs {
    struct input_options options;
    struct filter filter;
    size_t rows;   /* of a table */
    bool has_rows; /* they were given */
};

/* A child parser whose input is a zeroed struct inputs. */
extern const struct argp inputs_argp;
/* Only --max-size, whose input is a size_t. inputs_argp includes it. */
extern const struct argp max_size_argp;

/* The time since 1970 that --since or --until names. A bad one ends the program. */
int64_t parse_when(struct argp_state *state, const char *text);

/*
 * Replaces the profile with the part of it that the filters keep. A table that goes by labels needs
 * packages_label() after this, for --by package; --label package=... needs nothing more.
 */
void inputs_filter(const struct inputs *inputs, struct profile **profile);
bool inputs_have_label(const struct profile *profile, const char *key);
/* The keys of the labels of both, which may be the same. */
struct choices inputs_label_choices(const struct profile *one, const struct profile *other);
/* Fails if --file or --by asks for what the profiles lack. The two may be the same. */
int inputs_check(const struct inputs *inputs, const struct output_options *chosen,
                 const struct profile *one, const struct profile *other, struct error *error);
