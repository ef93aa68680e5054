/* Several files and folders as one profile. */
#pragma once

#include "input/input.h"

/*
 * A folder stands for the pprof files in it, or else its .requests files. Times add up, whatever
 * their periods; the result has the shortest period, and its duration is the time that any of the
 * files covers.
 */
int input_collect(char *const *paths, size_t count, const struct input_options *options,
                  struct input *input, struct error *error);
/* If `*profile` has only counts and `other` has times, replaces it with one at the other's rate. */
int input_borrow_period(struct profile **profile, const struct profile *other, struct error *error);
/* Fails if the values of the two can be neither added nor compared. */
int input_check_columns(const struct profile *one, const struct profile *other,
                        struct error *error);
