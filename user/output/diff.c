#include "output/diff.h"

bool diff_uses_durations(const struct profile *before, const struct profile *after)
{
    const struct profile_info *old = &before->info, *new = &after->info;
    return old->duration_ns > 0 && new->duration_ns > 0 &&
           profile_is_time(old) == profile_is_time(new);
}

double diff_scale(const struct profile *before, const struct profile *after)
{
    if (diff_uses_durations(before, after))
        return (double)after->info.duration_ns / (double)before->info.duration_ns;
    int64_t old_total = profile_total(before), new_total = profile_total(after);
    return old_total && new_total ? (double)new_total / (double)old_total : 1;
}
