/* Options and kinds of value that several commands take. A bad value ends the program. */
#pragma once

#include <argp.h>
#include <stdint.h>

/* A child parser whose input is a struct php_finder_options: --debuginfo, --debuginfod. */
extern const struct argp debuginfo_argp;
/* The same and --offsets. */
extern const struct argp layout_argp;

long parse_number(struct argp_state *state, const char *option, const char *text, long least,
                  long most);
int64_t parse_duration(struct argp_state *state, const char *option, const char *text,
                       int64_t least_ns);

/* "a, b, c", for a message. */
struct choices {
    char text[256];
};
void add_choice(struct choices *choices, const char *name);
