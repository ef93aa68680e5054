/* Self and total time of each function or line. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

enum time_grouping {
    TIME_BY_FUNCTION,  /* frames with the same name */
    TIME_BY_LINE,      /* the same name, file and line */
    TIME_BY_FILE_LINE, /* the same file and line, whichever function: for annotating source */
};

/* A wait marker gets no row: its time is self time of the frame that waited. */
struct time_row {
    uint32_t frame; /* one of the group */
    int64_t self_ns;
    int64_t self_by_state[THREAD_STATES]; /* its parts */
    int64_t total_ns; /* counts a stack once, however often it holds the group */
};

typedef ARRAY(struct time_row) time_rows;

/*
 * The groups that have any time in the chosen entries, by falling self time, then falling total
 * time, then name. The cost follows the number of stacks, not their depth. ARRAY_FREE the result.
 */
time_rows profile_times(const struct profile *profile, enum time_grouping grouping,
                        const struct profile_filter *filter);
