/* Choosing a profile's stacks by function, file and label. */
#pragma once

#include "profile/profile.h"

#define FILTER_MAX_RULES 32

struct filter_rule {
    const char *label; /* NULL: the pattern is for a function anywhere in the stack */
    const char *pattern;
    bool is_for_file; /* of that function */
    bool excludes;
};

/* Of the rules for functions, for files, and for each label, any one must match. */
struct filter {
    struct filter_rule rules[FILTER_MAX_RULES];
    size_t count;
};

/* The whole text must match. Only * is special: PHP's names hold \, [ and {. */
bool filter_matches(const char *pattern, const char *text);
/* A new profile of the entries that pass. */
struct profile *filter_apply(const struct filter *filter, const struct profile *profile);
