/* The recorder needs waits and calls. This keeps them out of profiles that were not to have them.
 */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

/* A zeroed one changes nothing. */
struct narrowing {
    bool drops_waits, drops_calls;
    uint32_t generation;
    ARRAY(uint32_t) plain_stacks; /* by stack: the same without the markers of calls */
};

/* Returns false for a sample that is left out. */
bool narrow_sample(struct narrowing *narrowing, struct sample *sample);
void narrow_info(const struct narrowing *narrowing, struct profile_info *info);
void narrowing_free(struct narrowing *narrowing);
