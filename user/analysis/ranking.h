/* The rows of a profile's table: by function, file, package or label, and split by other labels. */
#pragma once

#include "profile/times.h"

#define FUNCTION_KEY "function"
#define FILE_KEY "file"
#define PATH_KEY "path" /* of a heap, in which "[elements]" alone says little */

struct ranking_query {
    const char *key;       /* of the rows: FUNCTION_KEY, FILE_KEY, PACKAGE_KEY or a label's */
    const char *const *by; /* a part for each value of these labels */
    size_t by_count;
    bool lines;          /* a row for each line of a function */
    bool sorts_by_total; /* else by self */
    size_t limit;        /* of parts, and of the rows of each */
};

/*
 * Self time is what a file or a package owns, and total time is that of the stacks which hold any
 * of its code. For a label they are the same.
 */
struct ranking_row {
    char *name; /* NULL for what has no file, package or such label */
    struct time_row time;
    int64_t requests; /* that it is from; 0: not known */
};

struct ranking_part {
    uint32_t labels; /* a set that has its values */
    int64_t total_ns, requests;
    ARRAY(struct ranking_row) rows;
    size_t rows_left_out;
    bool has_state[THREAD_STATES]; /* in any row, even one that is left out */
};

struct ranking {
    struct ranking_query query;
    bool is_of_label, is_of_paths;
    ARRAY(struct ranking_part) parts; /* the largest first */
    size_t parts_left_out;
};

/* It derives packages as needed, and so may add label sets to the profile's store. */
struct ranking ranking_of(const struct profile *profile, const struct ranking_query *query);
void ranking_free(struct ranking *ranking);
