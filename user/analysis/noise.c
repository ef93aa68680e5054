#include "analysis/noise.h"

#include <math.h>
#include <string.h>

static bool is_sampled(const struct profile_info *info)
{
    /* A time with no period has been measured in some other way. */
    return profile_is_time(info) ? info->period_ns > 1
                                 : !strcmp(info->column.name, SAMPLES_COLUMN.name);
}

struct noise noise_between(const struct profile *before, const struct profile *after, double scale)
{
    if (!is_sampled(&before->info) || !is_sampled(&after->info))
        return (struct noise){0};
    return (struct noise){(double)before->info.period_ns * scale, (double)after->info.period_ns};
}

double noise_variance(struct noise noise, double before, double after)
{
    return before * noise.after + after * noise.before;
}

double noise_of_change(struct noise noise, double before, double after)
{
    return NOISE_DEVIATIONS * sqrt(noise_variance(noise, before, after));
}
