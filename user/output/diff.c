#include "output/diff.h"

void diff_choose_scale(const struct profile *before, const struct profile *after,
                       struct output_options *options)
{
    const struct profile_info *old = &before->info, *new = &after->info;
    if (old->whole_runs && new->whole_runs) {
        /* A command that takes longer has become slower; it has not been watched for longer. */
        options->diff_scale = (double)new->whole_runs / old->whole_runs;
        options->diff_basis = old->whole_runs != new->whole_runs ? "number of runs" : NULL;
    } else if (old->duration_ns > 0 && new->duration_ns > 0 &&
               profile_is_time(old) == profile_is_time(new)) {
        options->diff_scale = (double)new->duration_ns / (double)old->duration_ns;
        options->diff_basis = "run length";
    } else {
        options->diff_scale = (double)profile_total(after) / (double)profile_total(before);
        options->diff_basis = "total";
    }
}
