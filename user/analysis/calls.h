/* The time and the count of each call's marker, and where the application made those calls. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"
#include "symbol/markers.h"

/* A marker in an entry's stack. */
struct call_use {
    const struct profile_entry *entry;
    uint32_t name;        /* the marker's string */
    uint32_t application; /* the stack that ends in the application's frame; 0 if there is none */
    int64_t calls;        /* the entry's, if this is its last frame and the counts are known */
};

/* Once for each entry and marker: of a marker that a stack holds twice, the innermost. */
void calls_visit(const struct profile *profile,
                 void (*visit)(void *context, const struct call_use *use), void *context);

struct call_row {
    struct call_marker marker;
    int64_t calls;    /* 0: not known */
    int64_t total_ns; /* with all that is beneath the marker */
    uint32_t frame;   /* the application's with most calls, or else most time; 0 if there is none */
};

typedef ARRAY(struct call_row) call_rows;

/* By falling time, then falling calls, then name. ARRAY_FREE the result. */
call_rows calls_by_marker(const struct profile *profile);
/* How far the rows' counts hold. Never CALLS_NOT_ASKED. */
enum call_counts calls_certainty(const struct profile *profile);
