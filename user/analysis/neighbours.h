/* Who calls a function, and what it calls. */
#pragma once

#include "profile/times.h"

#define NO_CALLER_NAME "[root]"

/*
 * Its time is that of the stacks which hold this call, each counted once. So under recursion the
 * neighbours of one side can add up to more than the function's total, though none alone does.
 */
struct neighbour {
    char *name;
    int64_t ns;
};

struct neighbour_list {
    ARRAY(struct neighbour) first; /* by falling time */
    size_t left_out;
    bool overlaps; /* some stack counts for two of them */
};

/*
 * A call's marker between two functions, such as a hook's, is passed over. One that ends a stack,
 * such as a query's, is a callee.
 */
struct neighbourhood {
    const char *name;
    struct time_row time;
    struct neighbour_list callers, callees;
};

struct neighbourhoods {
    ARRAY(struct neighbourhood) first; /* by falling total time */
    size_t left_out;
};

struct neighbour_query {
    bool (*chosen)(const char *name, const void *context);
    const void *context;
    bool lines;   /* a caller for each line that calls */
    size_t limit; /* of each list */
};

/* Each function costs a pass over the stacks, whatever their depth. */
struct neighbourhoods neighbourhoods_of(const struct profile *profile,
                                        const struct neighbour_query *query);
void neighbourhoods_free(struct neighbourhoods *found);
