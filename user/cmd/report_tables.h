/* Which table `report` shows, and its two forms: text, and the format json. */
#pragma once

#include <jansson.h>

#include "cmd/inputs.h"
#include "cmd/outputs.h"

struct report_tables {
    const char *key;      /* --table */
    const char *sort;     /* --sort */
    const char *callers;  /* a pattern */
    const char *annotate; /* a pattern */
    bool calls;
};

/* A child parser whose input is a zeroed struct report_tables. */
extern const struct argp report_tables_argp;
/* Its writer takes a json_t as options.context. */
extern const struct output_format report_json_format;

/* Ends the program if the options contradict each other. */
void report_tables_check_options(const struct report_tables *tables, const struct outputs *outputs,
                                 struct argp_state *state);
/* Fails if the profile lacks what the table goes by. It may turn --by file into --table file. */
int report_tables_check(struct report_tables *tables, struct outputs *outputs,
                        const struct profile *profile, struct error *error);
/* Whether an option asks for a table, even beside outputs. */
bool report_tables_are_asked(const struct report_tables *tables);
/*
 * Prints the table, if one is due, and then findings on stderr. For an output in JSON it makes
 * `*document` instead, which the caller releases.
 */
int report_tables_show(const struct report_tables *tables, const struct inputs *inputs,
                       const struct outputs *outputs, const struct profile *profile,
                       json_t **document, struct error *error);
