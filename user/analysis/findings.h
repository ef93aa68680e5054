/* What to change: the faults that a profile proves, each with its share, evidence and remedy. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

struct costs;
struct traffic;

/* How the time that a fault takes stands to a finding's share. */
enum share_bound {
    SHARE_MEASURED,
    SHARE_AT_LEAST,
    SHARE_AT_MOST,
    SHARE_UNKNOWN,
};

struct finding {
    const char *id; /* such as "opcache_off": stable, and at most once in a list */
    const char *title, *remedy;
    enum share_bound bound;
    double share;   /* of the profile's total, from 0 to 1; 0 if unknown */
    int64_t ns;     /* the same as time; 0 if that is unknown, as in a profile of samples */
    char *evidence; /* clean text, in one line; parts of it come from the target */
    char *search;   /* plain text in the name of a frame that shows it; NULL if there is none */
};

typedef ARRAY(struct finding) finding_list;

/*
 * Largest first, then those of unknown share. Only time and samples have any. `traffic` may
 * be NULL; if not, it is of the same requests, and tells N+1 exactly.
 */
finding_list findings_of(const struct profile *profile, const struct traffic *traffic);
/* The same for requests that were summed up one by one. */
finding_list findings_of_requests(const struct costs *costs, const struct traffic *traffic,
                                  const condition_list *conditions, int64_t period_ns);
void findings_free(finding_list *findings);
/* "measured", "at_least", "at_most", "unknown" */
const char *share_bound_name(enum share_bound bound);
