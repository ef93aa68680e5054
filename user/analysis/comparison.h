/* Two profiles made comparable, and how each function changed between them. */
#pragma once

#include "analysis/noise.h"

/* What the scale makes equal. */
enum basis {
    BASIS_NONE, /* the user says that both did the same work */
    BASIS_RUNS, /* of a whole command */
    BASIS_REQUESTS,
    BASIS_LENGTH,
    BASIS_TOTAL,
};

struct comparison {
    const struct profile *before, *after;
    enum basis basis;
    double scale;    /* multiplies the values of `before` */
    double requests; /* with BASIS_REQUESTS, how many the values are of, once scaled */
};

/* By whole runs, else by length, else by the total. Snapshots of a heap stay as they are. */
struct comparison comparison_of(const struct profile *before, const struct profile *after);
/* Whether the two are known to have done the same amount of work, once scaled. */
bool comparison_is_of_same_work(const struct comparison *comparison);

/* `before` is scaled. */
struct values {
    double before, after;
};

struct values comparison_totals(const struct comparison *comparison);
double comparison_noise(const struct comparison *comparison, struct values values);
/* Whether they differ by at least half a sample. */
bool comparison_differs(const struct comparison *comparison, struct values values);
/* Whether they differ, but by no more than the noise. */
bool comparison_is_noise(const struct comparison *comparison, struct values values);

struct change {
    const char *name;
    struct values self, total;
    int direction; /* 1, -1 or 0: of self, or if that is as it was, of total */
};

struct changes {
    struct intern_table names;
    ARRAY(struct change) rows; /* by falling size of the change in self, then in total */
};

/* Of each function, or with `lines` of each line. */
struct changes changes_of(const struct comparison *comparison, bool lines);
void changes_free(struct changes *changes);

/* A new profile whose stacks are one frame each, named by the entry's label `key`. */
struct profile *comparison_group_by(const struct profile *profile, const char *key);
/* The same, named by the whole stack: "a;b;c". */
struct profile *comparison_group_by_stack(const struct profile *profile);
