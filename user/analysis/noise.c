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

double noise_deviations_for_estimate(double freedom)
{
    /* Student's t at the tail of three normal deviations; its series is poor below 10. */
    static const double few[] = {235.8, 19.21, 9.22, 6.62, 5.51, 4.90, 4.53, 4.28, 4.09};
    size_t whole = (size_t)MAX(freedom + 1e-9, 1);
    if (whole <= COUNT_OF(few))
        return few[whole - 1];
    return NOISE_DEVIATIONS + 7.5 / freedom + 21 / (freedom * freedom);
}

double noise_deviations_for_many(size_t count)
{
    int hundredths = NOISE_DEVIATIONS * 100;
    while (erfc(hundredths / 100.0 / M_SQRT2) * (double)count > 1.0 / 500)
        hundredths++;
    return hundredths / 100.0;
}

struct mean {
    double value, variance;
};

static struct mean mean_of(const run_totals *totals, double period)
{
    double count = (double)totals->count, sum = 0, squares = 0;
    ARRAY_FOR_EACH (total, *totals)
        sum += *total;
    ARRAY_FOR_EACH (total, *totals)
        squares += pow(*total - sum / count, 2);
    /* Runs that happen to have equal counts are still known only to a sample. */
    return (struct mean){sum / count, MAX(squares / (count - 1), period * period) / count};
}

double noise_among_runs(const run_totals *before, const run_totals *after, double period)
{
    if (MIN(before->count, after->count) < NOISE_LEAST_RUNS)
        return 0;
    struct mean old = mean_of(before, period), new = mean_of(after, period);
    double variance = old.variance + new.variance;
    /* Welch's approximation. */
    double freedom = variance * variance /
                     (pow(old.variance, 2) / (double)(before->count - 1) +
                      pow(new.variance, 2) / (double)(after->count - 1));
    return old.value > 0 ? noise_deviations_for_estimate(freedom) * sqrt(variance) / old.value : 0;
}
