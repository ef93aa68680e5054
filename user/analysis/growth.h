/* Which functions changed by more than chance, and what the change in all the others is. */
#pragma once

#include "analysis/suspects.h"

/* The search stops after so many. */
#define MAX_CAUSES 24

struct growth_cause {
    struct culprit culprit;
    struct values values;
    double growth; /* of the values, without the common factor */
};

typedef ARRAY(struct growth_cause) growth_causes;

struct growth_options {
    unsigned states; /* a bit for each thread_state that counts */
    double drift;    /* the most that the machine's speed differs; 0.25 is 25% */
    bool is_busy;    /* the machine was, so less waiting may be only less of that */
    bool has_runs;   /* several on each side show how much the machine varies */
    bool is_certain; /* the total is known to have grown, so there are only names to find */
};

/* Its amounts are in the unit of the profiles' values. */
struct growth {
    struct values totals;
    double total_variance;   /* of their difference */
    double factor;           /* of all the rest, which is put down to the machine or the traffic */
    double amount, variance; /* of the change without that factor */
    bool is_saturated;       /* the totals are equal, though the work done may not be */
    bool has_one_function;   /* nearly all is in it, so nothing shows the factor */
    bool is_general;         /* the rest grew too, by more than the drift */
    growth_causes causes;    /* those that shrank too */
};

/* ARRAY_FREE its causes. Their names live as long as the profiles. */
struct growth growth_find(const struct comparison *comparison, struct growth_options options);
