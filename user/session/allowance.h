/*
 * Bounds a profile, which ever-new names or stacks would grow without end. The forks of one exec
 * may add to it until they have added as much as is still free. So one program takes at most half,
 * and leaves room for the others.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct allowance {
    size_t limit;
    struct allowance_share *shares;
};

/* Takes the limit from PHPPERF_PROFILE_MB, if that is set. */
int allowance_init(struct allowance *allowance, size_t default_mb, struct error *error);
/* For a new profile, or the end. */
void allowance_clear(struct allowance *allowance);
bool allowance_has_room(const struct allowance *allowance, const struct profile *profile,
                        uint64_t lineage);
void allowance_charge(struct allowance *allowance, uint64_t lineage, size_t bytes);
