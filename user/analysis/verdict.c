#include "analysis/verdict.h"

#include <math.h>
#include <string.h>

#include "analysis/calls.h"
#include "analysis/per_request.h"
#include "symbol/frames.h"

/* Beside the largest cause, one below this part of it is not named. */
#define LEAST_NAMED 0.1
/* A machine is busy if PHP waited for a CPU for this part of the time that it ran. */
#define BUSY_FROM 0.25
/* A database there waits for a CPU too, and then PHP does again: short waits get many times longer.
 */
#define DRIFT_OF_BUSY_WAITS 9

static double in_state(const struct profile *profile, enum thread_state state)
{
    int64_t sum = 0;
    PROFILE_FOR_EACH (entry, profile)
        sum += entry->state == state ? entry->value : 0;
    return (double)sum;
}

double verdict_counted_total(const struct profile *profile)
{
    return in_state(profile, THREAD_RUNNING) + in_state(profile, THREAD_BLOCKED);
}

double verdict_scale_of_shares(const struct profile *before, const struct profile *after)
{
    double old = verdict_counted_total(before), new = verdict_counted_total(after);
    return old && new ? new / old : 1;
}

/* What growth is a part of. Where there was nothing, that is one sample. */
static double total_before(const struct comparison *comparison)
{
    return verdict_counted_total(comparison->before) * comparison->scale
               ?: (double)comparison->after->info.period_ns;
}

/* A function can have grown both in its ticks and in its waits. */
static void add_cause(growth_causes *causes, const struct growth_cause *added)
{
    ARRAY_FOR_EACH (cause, *causes) {
        if (strcmp(cause->culprit.name, added->culprit.name) != 0)
            continue;
        if (added->growth > cause->growth)
            cause->culprit = added->culprit;
        cause->values.before += added->values.before;
        cause->values.after += added->values.after;
        cause->growth += added->growth;
        return;
    }
    ARRAY_PUSH(*causes, *added);
}

static int compare_causes(const void *left, const void *right)
{
    const struct growth_cause *a = left, *b = right;
    return ORDER(b->growth, a->growth) ?: strcmp(a->culprit.name, b->culprit.name);
}

static void keep_largest_causes(struct verdict *verdict, double total)
{
    growth_causes *causes = &verdict->causes;
    ARRAY_SORT(*causes, compare_causes);
    size_t count = 0;
    while (verdict->outcome == OUTCOME_REGRESSED && count < MIN(causes->count, MAX_NAMED_CAUSES) &&
           causes->items[count].growth > MAX(LEAST_NAMED * causes->items[0].growth, 0))
        count++;
    causes->count = count;
    ARRAY_FOR_EACH (cause, *causes)
        cause->growth /= total;
}

/* Adds amounts and variances, and returns whether nearly all is in one function. */
static bool add_growth(struct verdict *verdict, const struct comparison *comparison,
                       struct growth_options options)
{
    struct growth growth = growth_find(comparison, options);
    verdict->growth += growth.amount;
    verdict->noise += growth.variance;
    verdict->total_noise += growth.total_variance;
    verdict->is_saturated |= growth.is_saturated;
    if (options.states & 1U << THREAD_BLOCKED)
        verdict->wait_factor = growth.factor;
    if (options.states & 1U << THREAD_RUNNING) {
        verdict->factor = growth.factor;
        verdict->is_general = growth.is_general;
    }
    ARRAY_FOR_EACH (cause, growth.causes)
        add_cause(&verdict->causes, cause);
    ARRAY_FREE(growth.causes);
    return growth.has_one_function;
}

static bool was_busy(const struct profile *profile)
{
    double running = in_state(profile, THREAD_RUNNING) + (double)profile->info.period_ns;
    /* Without ticks there is nothing to go by. */
    return profile->info.mode != MODE_OFFCPU &&
           in_state(profile, THREAD_RUNNABLE) > BUSY_FROM * running;
}

static void add_growth_of_waits(struct verdict *verdict, const struct comparison *comparison)
{
    const struct profile *before = comparison->before, *after = comparison->after;
    if (!in_state(before, THREAD_BLOCKED) && !in_state(after, THREAD_BLOCKED))
        return;
    verdict->is_busy = was_busy(before) || was_busy(after);
    add_growth(verdict, comparison,
               (struct growth_options){
                   .states = 1U << THREAD_BLOCKED,
                   .drift = MAX(verdict->gate.drift, verdict->is_busy ? DRIFT_OF_BUSY_WAITS : 0),
                   .is_busy = verdict->is_busy});
}

static bool lacks_calls(const struct profile *profile)
{
    return profile_is_calls(&profile->info) && calls_certainty(profile) != CALLS_EXACT;
}

static bool passes(double growth, double bound)
{
    /* 105 is not over 5% more than 100, however that is rounded. */
    return growth > bound + 1e-7;
}

static enum outcome decide(const struct verdict *verdict, const struct comparison *comparison,
                           bool has_one_function)
{
    double bound = verdict->gate.bound;
    bool is_over = passes(verdict->growth, MAX(bound, verdict->noise));
    /* Calls that are missing after can hide growth, and those missing before can feign it. */
    if (lacks_calls(comparison->before) || (!is_over && lacks_calls(comparison->after)))
        return OUTCOME_MISSING_CALLS;
    if (is_over)
        return OUTCOME_REGRESSED;
    if (verdict->is_saturated && has_one_function)
        return OUTCOME_NO_YARDSTICK;
    bool is_far_below = verdict->total_growth + verdict->total_noise < 0;
    if ((verdict->total_noise > bound && !is_far_below) || passes(verdict->growth, bound))
        return profile_is_calls(&comparison->after->info) && comparison->basis == BASIS_REQUESTS
                   ? OUTCOME_MISSING_CALLS
                   : OUTCOME_FEW_SAMPLES;
    if (!passes(verdict->total_growth, bound))
        return OUTCOME_PASSED;
    return verdict->gate.run_noise ? OUTCOME_FEW_RUNS : OUTCOME_MAYBE_DRIFT;
}

static void count_samples(struct verdict *verdict, const struct comparison *comparison)
{
    const struct profile *before = comparison->before, *after = comparison->after;
    double old = (double)profile_count(before, profile_total(before));
    double new = (double)profile_count(after, profile_total(after));
    double noise = MAX(verdict->total_noise, verdict->noise);
    verdict->samples = MIN(old, new);
    /* Two profiles of this many each would have the noise that these two have. */
    double alike = MAX(2 * old * new / MAX(old + new, 1), 1);
    if (verdict->gate.bound > 0)
        verdict->samples_needed = ceil(alike * pow(noise / verdict->gate.bound, 2));
}

struct verdict verdict_of(const struct comparison *comparison, struct gate gate)
{
    const struct profile *before = comparison->before, *after = comparison->after;
    bool is_sampled = noise_between(before, after, 1).after > 0;
    /* A count, or a size, is the same on a slow machine. */
    if (!is_sampled && !profile_is_time(&after->info))
        gate.drift = 0;
    struct verdict verdict = {.gate = gate, .factor = 1, .wait_factor = 1};
    struct values totals = {verdict_counted_total(before) * comparison->scale,
                            verdict_counted_total(after)};
    double total = total_before(comparison);
    verdict.total_growth = (totals.after - totals.before) / total;
    verdict.cpu_wait_growth =
        (in_state(after, THREAD_RUNNABLE) - in_state(before, THREAD_RUNNABLE) * comparison->scale) /
        total;

    struct growth_options options = {
        .states = 1U << THREAD_RUNNING | 1U << THREAD_BLOCKED,
        .drift = gate.drift,
        .has_runs = gate.run_noise > 0,
        .is_certain =
            gate.run_noise && passes(verdict.total_growth, MAX(gate.bound, gate.run_noise))};
    /* More traffic makes more of both, but a slower CPU does not make a sleep longer. */
    if (comparison_is_of_same_work(comparison) && gate.drift > 0 && !options.is_certain) {
        add_growth_of_waits(&verdict, comparison);
        options.states = 1U << THREAD_RUNNING;
    }
    bool has_one_function = add_growth(&verdict, comparison, options);

    double deviations =
        is_sampled || !comparison_is_of_same_work(comparison) ? NOISE_DEVIATIONS : 0;
    verdict.growth /= total;
    verdict.total_noise = deviations * sqrt(verdict.total_noise) / total;
    verdict.noise = options.is_certain ? gate.run_noise : deviations * sqrt(verdict.noise) / total;
    if (!is_sampled && comparison->basis == BASIS_REQUESTS &&
        (profile_has_cut_requests(before) || profile_has_cut_requests(after)))
        verdict.noise = verdict.total_noise = NOISE_OF_CUT_REQUESTS;
    verdict.outcome = decide(&verdict, comparison, has_one_function);
    count_samples(&verdict, comparison);
    keep_largest_causes(&verdict, total);
    return verdict;
}

static void add_groups(growth_causes *groups, struct intern_table *names,
                       const struct verdict *verdict, const struct comparison *grouped,
                       bool is_before)
{
    const struct profile *profile = is_before ? grouped->before : grouped->after;
    const struct symbols *symbols = profile->symbols;
    PROFILE_FOR_EACH (entry, profile) {
        if (entry->state == THREAD_RUNNABLE)
            continue;
        uint32_t frame = symbol_stack(symbols, entry->stack)->frame;
        const char *name = symbol_string(symbols, symbol_frame_function(symbols, frame)->name);
        uint32_t id = intern_blob(names, name, strlen(name));
        if (id > groups->count)
            ARRAY_PUSH(*groups, (struct growth_cause){.culprit.name = name});
        struct growth_cause *group = &groups->items[id - 1];
        double value = (double)entry->value * (is_before ? grouped->scale : 1);
        double factor = entry->state == THREAD_RUNNING ? verdict->factor : verdict->wait_factor;
        *(is_before ? &group->values.before : &group->values.after) += value;
        group->growth += is_before ? -value : value / factor;
    }
}

void verdict_name_groups(struct verdict *verdict, const struct comparison *grouped)
{
    struct intern_table names = intern_table_of_blobs();
    verdict->causes.count = 0;
    add_groups(&verdict->causes, &names, verdict, grouped, true);
    add_groups(&verdict->causes, &names, verdict, grouped, false);
    intern_table_free(&names);
    ARRAY_SORT(verdict->causes, compare_causes);
    /* The largest is named however little its own samples prove. */
    for (size_t i = 1; i < verdict->causes.count; i++) {
        struct growth_cause *group = &verdict->causes.items[i];
        if (group->growth <= comparison_noise(grouped, group->values))
            group->growth = 0;
    }
    keep_largest_causes(verdict, total_before(grouped));
}
