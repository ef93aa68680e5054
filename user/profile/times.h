/* Self and total time of each function or line. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

enum time_grouping {
    TIME_BY_FUNCTION,  /* frames with the same name */
    TIME_BY_LINE,      /* the same name, file and line */
    TIME_BY_FILE_LINE, /* the same file and line, whichever function: for annotating source */
};

/*
 * A wait marker gets no row: its time is self time of the frame that waited. Those of the JIT have
 * only total time.
 */
struct time_row {
    uint32_t frame; /* one of the group */
    uint32_t group; /* from profile_times_of_groups() */
    int64_t self_ns;
    int64_t self_by_state[THREAD_STATES]; /* its parts */
    int64_t total_ns; /* counts a stack once, however often it holds the group */
    int64_t calls;    /* of the entries that make its self time */
};

void time_row_add_self(struct time_row *row, const struct profile_entry *entry);

typedef ARRAY(struct time_row) time_rows;

/*
 * The groups that have any time in the chosen entries, by falling self time, then falling total
 * time, then name. The cost follows the number of stacks, not their depth. ARRAY_FREE the result.
 */
time_rows profile_times(const struct profile *profile, enum time_grouping grouping,
                        const struct profile_filter *filter);

/* Groups that are the caller's own. Both arrays are by stack, and group 0 is none. */
struct time_groups {
    uint32_t count;
    uint32_t *last;  /* the group of its last frame, which gets total time */
    uint32_t *owner; /* the group that gets its self time */
};

/* With every stack in group 0. */
struct time_groups time_groups_new(const struct symbols *symbols, uint32_t count);
void time_groups_free(struct time_groups *groups);
/*
 * The groups that have any time or calls, by id. One that is the last of no stack, as group 0 is
 * taken to be, has its self time as its total.
 */
time_rows profile_times_of_groups(const struct profile *profile, const struct time_groups *groups,
                                  const struct profile_filter *filter);
