#include "analysis/growth.h"

#include <math.h>

/* A change below this part of the total is not worth a place among the causes. */
#define LEAST_CHANGE 0.001
/* A function that explains this much of what its caller does is named in its place. */
#define NEARLY_AS_LIKELY 0.93
/* A root that holds so much is no answer to "what grew?". */
#define MOST_FOR_A_ROOT 0.8
/* A drift beyond this is allowed for, but not expected. */
#define USUAL_DRIFT 0.25
/* Equal runs differ in each function by about this part of the expected drift... */
#define UNEVEN_PART_OF_DRIFT 0.09
/* ...and a slower machine slows each function unlike the others, by this part of the common change.
 */
#define UNEVEN_PART_OF_FACTOR 0.25
/* Totals that are this close are those of a saturated CPU. */
#define SATURATED_WITHIN 0.02
/* Under saturation, "a grew" and "b shrank" fit alike. This much likelihood goes to the first. */
#define FAVOUR_OF_GROWTH 4
/* For a suspect that another cause points to, and that is so not one of many. */
#define DEVIATIONS_IF_EXPECTED 2
/* What a sample is taken to be worth where values are exact, so that they can be ranked. */
#define EXACT_SAMPLE 1e-9

struct search {
    const struct comparison *comparison;
    struct growth_options options;
    struct suspects suspects;
    struct noise noise;
    struct growth *growth;
    struct amounts taken;
    bool is_relative; /* a suspect is measured against the rest, not against its value before */
};

struct evidence {
    double change;     /* past what the rest did, in the units of after */
    double variance;   /* of that */
    double likelihood; /* twice its logarithm, by counting alone: for ranking */
    double ratio;      /* of the rest */
};

static double square(double value)
{
    return value * value;
}

static double counting_variance(const struct search *search, const struct amounts *amounts,
                                double ratio)
{
    return noise_variance((struct noise){search->noise.before * ratio, search->noise.after},
                          amounts->before.sampled * ratio, amounts->after.sampled);
}

/* That of the sum, from how far each batch is from its share of `whole`. */
static double batch_variance(const struct amount *amount, const struct amount *whole,
                             const struct amount *lengths)
{
    double count = MIN(lengths->value, MAX_BATCHES), squares = 0;
    if (!count || !whole->value)
        return 0;
    for (size_t i = 0; i < MAX_BATCHES; i++)
        squares += square(amount->batches[i] - whole->batches[i] * amount->value / whole->value);
    return squares * count / (count - 1) *
           square(noise_deviations_for_estimate(count - 1) / NOISE_DEVIATIONS);
}

static double variance_in_time(const struct search *search, const struct amounts *amounts,
                               const struct amounts *whole, double ratio)
{
    const struct amounts *lengths = &search->suspects.lengths;
    return square(ratio) * batch_variance(&amounts->before, &whole->before, &lengths->before) +
           batch_variance(&amounts->after, &whole->after, &lengths->after);
}

/* Of after less before. */
static double plain_variance(const struct search *search, const struct amounts *amounts)
{
    double counting = counting_variance(search, amounts, 1);
    /* Traffic that comes and goes does not change what a request costs. */
    if (search->comparison->basis == BASIS_REQUESTS &&
        search->options.states == 1U << THREAD_RUNNING)
        return counting;
    return MAX(counting, variance_in_time(search, amounts, &search->suspects.lengths, 1));
}

static double ratio_of(const struct search *search, const struct amounts *amounts)
{
    double little = (search->noise.before + search->noise.after) * 1e-3;
    return (amounts->after.value + little) / (amounts->before.value + little);
}

/* Of the logarithm of that ratio. */
static double ratio_variance(const struct search *search, const struct amounts *amounts)
{
    if (!amounts->before.value || !amounts->after.value)
        return 1;
    return counting_variance(search, amounts, ratio_of(search, amounts)) /
           square(amounts->after.value);
}

/* As a logarithm. */
static double expected_drift(const struct search *search)
{
    double drift = search->options.drift;
    return log1p(search->options.is_busy ? drift : MIN(drift, USUAL_DRIFT));
}

/* Of the logarithm of the factor, before the profiles are looked at. */
static double factor_variance(const struct search *search)
{
    return search->growth->is_saturated ? 1 : square(expected_drift(search) / NOISE_DEVIATIONS);
}

static struct evidence against_before(const struct search *search, const struct amounts *amounts)
{
    double change = amounts->after.value - amounts->before.value;
    return (struct evidence){change, plain_variance(search, amounts),
                             square(change) / counting_variance(search, amounts, 1), 1};
}

static struct evidence against_rest(const struct search *search, const struct amounts *amounts,
                                    const struct amounts *whole)
{
    struct amounts rest = *whole;
    amounts_add(&rest, amounts, -1);
    double all = whole->after.value, ratio = ratio_of(search, whole);
    double share = (amounts->after.value + ratio * amounts->before.value) / (2 * all);
    if (!all || !whole->before.value || share > 1 - 1e-6)
        return (struct evidence){.variance = INFINITY, .ratio = 1};
    double difference = amounts->after.value - ratio * amounts->before.value;
    double counting = square(1 - share) * counting_variance(search, amounts, ratio) +
                      square(share) * counting_variance(search, &rest, ratio);
    double rest_ratio = ratio_of(search, &rest), drift = search->options.drift;
    double uneven = square(UNEVEN_PART_OF_DRIFT * expected_drift(search));
    if (comparison_is_of_same_work(search->comparison))
        uneven += square(UNEVEN_PART_OF_FACTOR * MIN(fabs(log(rest_ratio)), log1p(drift)));
    double variance = MAX(counting, variance_in_time(search, amounts, whole, ratio)) +
                      2 * uneven * square(all * share * (1 - share));

    /* Of two ways to split the profile, prefer that whose rest stayed nearer to what it was. */
    double surprise =
        square(log(rest_ratio)) / (factor_variance(search) + ratio_variance(search, &rest));
    double likelihood = square(difference) / counting - 4 * log1p(surprise / 4);
    if (search->growth->is_saturated && difference > 0)
        likelihood += FAVOUR_OF_GROWTH;
    return (struct evidence){difference / (1 - share), variance / square(1 - share), likelihood,
                             rest_ratio};
}

static struct evidence examine(const struct search *search, uint32_t id)
{
    const struct amounts *amounts = &search->suspects.items[id].amounts;
    return search->is_relative ? against_rest(search, amounts, &search->suspects.all)
                               : against_before(search, amounts);
}

static double size_of(const struct amounts *amounts)
{
    return amounts->before.value + amounts->after.value;
}

static bool is_worth_a_look(const struct search *search, uint32_t id)
{
    const struct suspect *suspect = &search->suspects.items[id];
    double size = size_of(&suspect->amounts);
    return size > LEAST_CHANGE * search->growth->totals.before &&
           !(suspect->depth < 1.25 && size > MOST_FOR_A_ROOT * size_of(&search->suspects.all));
}

static bool has_new_function(const struct growth *growth)
{
    bool any = false;
    ARRAY_FOR_EACH (cause, growth->causes)
        any |= !cause->values.before;
    return any;
}

static bool is_convincing(const struct search *search, uint32_t id, struct evidence evidence,
                          double deviations)
{
    /* A new function may be one that has vanished, under another name. */
    if (!search->suspects.items[id].amounts.after.value && has_new_function(search->growth))
        deviations = DEVIATIONS_IF_EXPECTED;
    return fabs(evidence.change) > LEAST_CHANGE * search->growth->totals.before &&
           square(evidence.change) > square(deviations) * evidence.variance;
}

/* The suspect that explains most, or 0 if chance explains them all. */
static uint32_t choose(const struct search *search)
{
    ARRAY(struct candidate {
        uint32_t id;
        struct evidence evidence;
    })
    candidates = {0};
    for (uint32_t id = 0; id < search->suspects.count; id++)
        if (is_worth_a_look(search, id))
            ARRAY_PUSH(candidates, (struct candidate){id, examine(search, id)});
    double deviations = noise_deviations_for_many(candidates.count);
    const struct candidate *best = NULL;
    ARRAY_FOR_EACH (each, candidates)
        if (is_convincing(search, each->id, each->evidence, deviations) &&
            (!best || each->evidence.likelihood > best->evidence.likelihood))
            best = each;
    uint32_t chosen = best ? best->id : 0;
    ARRAY_FOR_EACH (each, candidates)
        if (best && each->evidence.change * best->evidence.change > 0 &&
            each->evidence.likelihood >= NEARLY_AS_LIKELY * best->evidence.likelihood &&
            is_convincing(search, each->id, each->evidence, deviations) &&
            search->suspects.items[each->id].depth > search->suspects.items[chosen].depth)
            chosen = each->id;
    ARRAY_FREE(candidates);
    return chosen;
}

static struct culprit take(struct search *search, uint32_t id, struct evidence evidence)
{
    amounts_add(&search->taken, &search->suspects.items[id].amounts, 1);
    struct culprit culprit = suspects_take(&search->suspects, id, evidence.ratio);
    ARRAY_PUSH(search->growth->causes,
               (struct growth_cause){.culprit = culprit, .values = culprit.values});
    return culprit;
}

static void find_causes(struct search *search)
{
    for (uint32_t id; search->growth->causes.count < MAX_CAUSES && (id = choose(search));) {
        struct evidence evidence = examine(search, id);
        uint32_t around = take(search, id, evidence).around;
        if (evidence.change < 0 || !around || !is_worth_a_look(search, around))
            continue;
        /* Code that was moved out of a large function leaves a gap that is hard to see there. */
        struct evidence gap = examine(search, around);
        if (gap.change < -evidence.change / 2 &&
            is_convincing(search, around, gap, DEVIATIONS_IF_EXPECTED))
            take(search, around, gap);
    }
}

/* The part of what has not been taken that the largest function has by itself. */
static double largest_share(const struct suspects *suspects)
{
    double largest = 0;
    for (uint32_t id = SUSPECT_BY_ITSELF(0); id < suspects->count; id += 2)
        largest = MAX(largest, size_of(&suspects->items[id].amounts));
    return largest ? largest / size_of(&suspects->all) : 1;
}

/* Whether the machine, or the traffic, can be why the rest changed as it did. */
static bool is_factor_plausible(const struct search *search)
{
    const struct amounts *rest = &search->suspects.all;
    struct growth *growth = search->growth;
    double before = rest->before.value, after = rest->after.value, most = 1 + search->options.drift;
    double noise = NOISE_DEVIATIONS * sqrt(plain_variance(search, rest));
    if (growth->is_saturated)
        return before && after;
    growth->is_general = after > before * most + noise;
    if (after >= before)
        return !growth->is_general;
    /* Under load, a function that takes more leaves less for the others. */
    if (!comparison_is_of_same_work(search->comparison))
        return growth->totals.after * most >= growth->totals.before && after;
    /* A faster machine shows in many functions. Less of one, or of waiting, is taken as true. */
    bool is_waiting = search->options.states == 1U << THREAD_BLOCKED;
    if (is_waiting ? !search->options.is_busy : largest_share(&search->suspects) > 0.5)
        return !growth->causes.count && before - after <= noise;
    return after * most >= before - noise;
}

static void measure_against_rest(struct search *search)
{
    struct growth *growth = search->growth;
    const struct amounts *rest = &search->suspects.all, *taken = &search->taken;
    /* Few samples say little of the factor, and leave it near 1. */
    double room = MAX(factor_variance(search),
                      square(log(ratio_of(search, rest))) - ratio_variance(search, rest));
    double trust = room / (room + ratio_variance(search, rest));
    growth->factor =
        pow(ratio_of(search, rest), rest->before.value && rest->after.value ? trust : 0);
    /* A wait that stayed as it was has not grown because others got shorter. */
    if (search->options.states == 1U << THREAD_BLOCKED)
        growth->factor = MAX(growth->factor, 1);
    growth->amount = taken->after.value / growth->factor - taken->before.value;
    if (!growth->causes.count)
        return;
    struct amounts whole = *rest;
    amounts_add(&whole, taken, 1);
    double by_rest = against_rest(search, taken, &whole).variance / square(growth->factor);
    double by_drift =
        plain_variance(search, taken) + room * taken->before.value * taken->after.value;
    growth->variance = MIN(by_rest, by_drift);
}

static void start_again(struct search *search)
{
    if (search->growth->causes.count) {
        suspects_free(&search->suspects);
        search->suspects = suspects_new(search->comparison, search->options.states);
    }
    search->growth->causes.count = 0;
    search->is_relative = false;
}

struct growth growth_find(const struct comparison *comparison, struct growth_options options)
{
    struct growth growth = {.factor = 1};
    struct search search = {
        .comparison = comparison,
        .options = options,
        .suspects = suspects_new(comparison, options.states),
        .noise = noise_between(comparison->before, comparison->after, comparison->scale),
        .growth = &growth};
    if (!search.noise.after)
        search.noise = (struct noise){EXACT_SAMPLE * comparison->scale, EXACT_SAMPLE};
    const struct amounts *all = &search.suspects.all;
    growth.totals = (struct values){all->before.value, all->after.value};
    growth.total_variance = plain_variance(&search, all);
    growth.has_one_function = largest_share(&search.suspects) > 0.95;
    double change = growth.totals.after - growth.totals.before;
    growth.is_saturated =
        !comparison_is_of_same_work(comparison) &&
        fabs(change) <= MAX(SATURATED_WITHIN * growth.totals.before,
                            NOISE_DEVIATIONS * sqrt(counting_variance(&search, all, 1)));

    /* That everything grew alike says nothing of the machine if there is only one thing. */
    bool is_alone = growth.has_one_function && !options.is_busy && !options.has_runs &&
                    (options.states & 1U << THREAD_RUNNING);
    search.is_relative =
        growth.is_saturated || (options.drift > 0 && !options.is_certain && !is_alone);
    if (search.is_relative)
        find_causes(&search);
    if (search.is_relative && is_factor_plausible(&search)) {
        measure_against_rest(&search);
    } else {
        start_again(&search);
        find_causes(&search);
        growth.amount = change;
        growth.variance = growth.total_variance;
    }
    ARRAY_FOR_EACH (cause, growth.causes)
        cause->growth = cause->values.after / growth.factor - cause->values.before;
    suspects_free(&search.suspects);
    return growth;
}
