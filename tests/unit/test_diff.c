#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "analysis/per_request.h"
#include "analysis/verdict.h"
#include "profile/slices.h"
#include "profile_sketch.h"

#define TRIALS 200
#define SLICES 64

static unsigned short seed[3];

static int set_seed(void **state)
{
    (void)state;
    memcpy(seed, (unsigned short[]){1, 2, 3}, sizeof(seed));
    return 0;
}

static double normal(void)
{
    double radius = sqrt(-2 * log(1 - erand48(seed)));
    return radius * cos(2 * M_PI * erand48(seed));
}

static int64_t poisson(double mean)
{
    if (mean > 200)
        return llround(mean + sqrt(mean) * normal());
    int64_t count = 0;
    for (double left = mean; (left += log(1 - erand48(seed))) > 0;)
        count++;
    return count;
}

/* A stack's true cost in both runs, in hundredths of the total before. */
struct cost {
    const char *frames;
    double before, after;
    enum thread_state state;
    double wobble; /* how much it varies among slices of time, as a part of itself */
};

#define COST(frames_, ...)                                                                         \
    {                                                                                              \
        .frames = frames_, .before = __VA_ARGS__                                                   \
    }

struct scene {
    struct cost costs[8];
    int others; /* unchanged functions, which share what is left of 100 */
    double samples;
    double speed;    /* multiplies the ticks after; 0 is 1 */
    double unsteady; /* the deviation of a further such factor, drawn for each pair */
    enum basis basis;
    bool has_slices, has_no_drift;
};

static void add_cost(struct profile *profile, const struct scene *scene, const struct cost *cost,
                     double samples)
{
    struct profile_entry entry = {.stack = sketch_stack(profile, cost->frames),
                                  .state = cost->state};
    int slices = scene->has_slices ? SLICES : 1;
    for (int slice = 0; slice < slices; slice++) {
        double mean = samples / slices * MAX(1 + cost->wobble * normal(), 0);
        entry.value = llround((double)SKETCH_PERIOD_NS *
                              (cost->state == THREAD_RUNNING ? (double)poisson(mean) : mean));
        slices_add(profile, entry, slice * FINEST_SLICE_NS, slice * FINEST_SLICE_NS);
    }
}

static struct profile *record(const struct scene *scene, bool is_after, double speed)
{
    struct profile *profile = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
    if (scene->has_slices)
        slices_begin(profile);
    double left = 100, unit = scene->samples / 100, sum = 0;
    for (const struct cost *cost = scene->costs; cost->frames; cost++) {
        add_cost(profile, scene, cost,
                 unit * (is_after ? cost->after : cost->before) *
                     (cost->state == THREAD_RUNNING ? speed : 1));
        left -= cost->before;
    }
    for (int i = 0; i < scene->others; i++)
        sum += 1.0 / (i + 3);
    for (int i = 0; i < scene->others; i++) {
        char frames[32];
        snprintf(frames, sizeof(frames), "main|part%d|other%d", i % 4, i);
        add_cost(profile, scene, &(struct cost){.frames = frames},
                 unit * speed * left / sum / (i + 3));
    }
    return profile;
}

struct results {
    int outcomes[OUTCOME_MISSING_CALLS + 1], named;
    double growth; /* the mean */
};

static struct results try_pairs(struct scene scene, const char *culprit)
{
    struct results results = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct profile *before = record(&scene, false, 1);
        struct profile *after =
            record(&scene, true, (scene.speed ?: 1) * exp(scene.unsteady * normal()));
        struct comparison comparison = {before, after, scene.basis, 1, 0};
        if (scene.basis == BASIS_TOTAL)
            comparison = comparison_of(before, after);
        struct verdict verdict =
            verdict_of(&comparison, (struct gate){.bound = 0.05,
                                                  .drift = scene.has_no_drift ? 0 : DEFAULT_DRIFT});
        results.outcomes[verdict.outcome]++;
        results.named +=
            verdict.causes.count && !strcmp(verdict.causes.items->culprit.name, culprit);
        results.growth += verdict.growth / TRIALS;
        ARRAY_FREE(verdict.causes);
        profile_free(before);
        profile_free(after);
    }
    return results;
}

#define assert_rare(count) assert_in_range(count, 0, TRIALS / 100)
#define assert_usual(count) assert_in_range(count, TRIALS * 95 / 100, TRIALS)
#define FAILURES(...) try_pairs((struct scene){__VA_ARGS__}, "").outcomes[OUTCOME_REGRESSED]
#define NAMED(culprit, ...) try_pairs((struct scene){__VA_ARGS__}, culprit).named

static void chance_passes_the_noise_once_in_370_times(void **state)
{
    (void)state;
    /* The same time, sampled at one rate for a third as long, and at four times that rate. */
    struct profile *slow = profile_new(MODE_CPU, 4000), *fast = profile_new(MODE_CPU, 1000);
    struct noise noise = noise_between(slow, fast, 3);
    int past = 0;
    for (int trial = 0; trial < 100000; trial++) {
        double before = (double)poisson(500) * 4000 * 3, after = (double)poisson(6000) * 1000;
        past += fabs(after - before) > noise_of_change(noise, before, after);
    }
    assert_in_range(past, 220, 320);
    fast->info.column = CALLS_COLUMN;
    assert_true(noise_of_change(noise_between(fast, fast, 1), 40, 41) == 0);
    profile_free(slow);
    profile_free(fast);
}

static void more_suspects_and_fewer_runs_take_more_deviations(void **state)
{
    (void)state;
    /* The normal distribution's points for 10^-3 and 10^-6 in one tail. */
    assert_float_equal(noise_deviations_for_many(1), 3.090, 0.011);
    assert_float_equal(noise_deviations_for_many(1000), 4.753, 0.011);
    int past = 0;
    for (int trial = 0; trial < 40000; trial++) {
        double values[2][12], sums[2] = {0};
        for (int i = 0; i < 24; i++)
            sums[i % 2] += values[i % 2][i / 2] = 1000 + 50 * normal();
        run_totals before = {values[0], 12, 0}, after = {values[1], 12, 0};
        past += fabs(sums[1] / sums[0] - 1) > noise_among_runs(&before, &after, 1);
        before.count = 2;
        assert_true(noise_among_runs(&before, &after, 1) == 0);
    }
    assert_in_range(past, 70, 140);
}

static void equal_runs_do_not_fail(void **state)
{
    (void)state;
    assert_rare(FAILURES(.others = 3, .samples = 100));
    assert_rare(FAILURES(.others = 300, .samples = 1000));
    assert_rare(FAILURES(.others = 20, .samples = 3000, .unsteady = 0.07));
    assert_rare(FAILURES(.others = 20, .samples = 1e6, .unsteady = 0.07));
    assert_rare(FAILURES(.others = 20, .samples = 3000, .basis = BASIS_TOTAL));
    assert_rare(FAILURES(.others = 20, .samples = 1000, .has_no_drift = true));
    assert_usual(
        try_pairs((struct scene){.others = 20, .samples = 1e5}, "").outcomes[OUTCOME_PASSED]);
}

static void a_regression_is_measured_and_named_whatever_the_machine_does(void **state)
{
    (void)state;
    static const struct {
        double speed;
        enum basis basis;
    } cases[] = {{1, BASIS_RUNS},          {0.85, BASIS_RUNS}, {1.2, BASIS_RUNS},
                 {1.4, BASIS_RUNS},        {0.72, BASIS_RUNS}, {1.7, BASIS_TOTAL},
                 {1 / 1.15, BASIS_LENGTH}, {1, BASIS_LENGTH}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene = {{COST("main|wrap|slow", 10, 25)},
                              .others = 20,
                              .samples = 3000,
                              .speed = cases[i].speed,
                              .basis = cases[i].basis};
        struct results results = try_pairs(scene, "slow");
        assert_usual(results.named);
        assert_float_equal(results.growth, 0.15, 0.01);
    }
}

static void the_function_that_grew_is_named(void **state)
{
    (void)state;
    /* Not the helper that it shares, nor what it calls, nor main. */
    assert_usual(NAMED("menu",
                       {COST("main|menu|escape", 5, 14), COST("main|menu", 4, 10),
                        COST("main|rows|escape", 20, 20)},
                       .others = 10, .samples = 3000));
    assert_usual(NAMED("load", {COST("main|load|[gc]", 2, 17), COST("main|load", 5, 5)},
                       .others = 10, .samples = 3000));
    assert_usual(NAMED(
        "[gc]", {COST("main|a|[gc]", 1, 6), COST("main|b|[gc]", 1, 6), COST("main|c|[gc]", 1, 6)},
        .others = 10, .samples = 3000));
    assert_usual(
        NAMED("list",
              {COST("main|list|wpdb::query|[sql]", 5, 20), COST("main|x|wpdb::query|[sql]", 5, 5)},
              .others = 10, .samples = 3000));
    assert_usual(NAMED("main", {COST("main", 10, 25)}, .others = 10, .samples = 3000));
    assert_usual(NAMED("new", {COST("main|new", 0, 15)}, .others = 10, .samples = 1000));
    assert_usual(NAMED("only", {COST("main|only", 100, 200)}, .samples = 1000));
    for (enum basis basis = BASIS_RUNS; basis <= BASIS_TOTAL; basis++)
        assert_usual(NAMED("b", {COST("main|a", 50, 50), COST("main|b", 50, 65)}, .samples = 10000,
                           .basis = basis));
}

static void moving_or_saving_work_is_no_regression(void **state)
{
    (void)state;
    static const struct cost cases[][3] = {
        {COST("main|old", 20, 0), COST("main|new", 0, 20)},
        {COST("main|big", 30, 22), COST("main|big|extracted", 0, 8)},
        {COST("main|a", 30, 15), COST("main|b", 10, 25)},
        {COST("main|big", 60, 48)},
        {COST("main|big", 60, 6)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene = {{cases[i][0], cases[i][1]}, .others = 10, .samples = 5000};
        for (scene.basis = BASIS_REQUESTS; scene.basis <= BASIS_TOTAL; scene.basis++)
            assert_rare(try_pairs(scene, "").outcomes[OUTCOME_REGRESSED]);
    }
    assert_rare(FAILURES({COST("main", 100, 85), COST("main|extracted", 0, 15)}, .samples = 5000));
    assert_rare(FAILURES({COST("main|old", 100, 0), COST("main|new", 0, 100)}, .samples = 5000,
                         .basis = BASIS_TOTAL));
    assert_rare(FAILURES({COST("main|a", 50, 50), COST("main|b", 50, 38)}, .samples = 10000));
}

static void growth_under_the_bound_passes(void **state)
{
    (void)state;
    struct scene scene = {{COST("main|slow", 1, 4)}, .others = 10, .samples = 1e5};
    assert_usual(try_pairs(scene, "").outcomes[OUTCOME_PASSED]);
}

static void growth_of_everything_counts_past_the_drift(void **state)
{
    (void)state;
    struct scene scene = {.others = 20, .samples = 30000, .speed = 1.15};
    assert_usual(try_pairs(scene, "").outcomes[OUTCOME_MAYBE_DRIFT]);
    scene.has_no_drift = true;
    assert_usual(try_pairs(scene, "").outcomes[OUTCOME_REGRESSED]);
    assert_usual(FAILURES(.others = 20, .samples = 30000, .speed = 1.6));
    assert_usual(NAMED("only", {COST("main|only", 100, 115)}, .samples = 30000));
    scene = (struct scene){.others = 1, .samples = 30000, .speed = 2, .basis = BASIS_TOTAL};
    assert_usual(try_pairs(scene, "").outcomes[OUTCOME_NO_YARDSTICK]);
}

static void waits_have_the_noise_that_time_shows(void **state)
{
    (void)state;
    /* As ticks, 20 samples against 35 would be chance. */
    assert_usual(NAMED("query",
                       {COST("main|query", 20, 35, THREAD_BLOCKED, 0.1),
                        COST("main|read", 20, 20, THREAD_BLOCKED, 0.1)},
                       .others = 3, .samples = 100, .basis = BASIS_REQUESTS, .has_slices = true));
    assert_rare(FAILURES({COST("main|query", 40, 40, THREAD_BLOCKED, 2)}, .others = 3,
                         .samples = 1e5, .basis = BASIS_LENGTH, .has_slices = true));
    /* Ticks that come in bursts. */
    assert_rare(FAILURES({COST("main|job", 40, 40, THREAD_RUNNING, 2)}, .others = 3, .samples = 1e5,
                         .basis = BASIS_LENGTH, .has_slices = true));
    assert_rare(FAILURES({COST("main|sleep", 50, 50, THREAD_BLOCKED)}, .others = 10, .samples = 1e5,
                         .unsteady = 0.07));
    assert_rare(
        FAILURES({COST("main|work", 10, 300, THREAD_RUNNABLE)}, .others = 10, .samples = 1e4));
}

static void a_busy_machine_lengthens_waits(void **state)
{
    (void)state;
    struct scene scene = {{COST("main|query", 40, 100, THREAD_BLOCKED), COST("main|work", 10, 10)},
                          .others = 10,
                          .samples = 1e5};
    assert_usual(try_pairs(scene, "query").named);
    scene.costs[2] = (struct cost)COST("main|work", 0, 200, THREAD_RUNNABLE);
    assert_usual(try_pairs(scene, "").outcomes[OUTCOME_MAYBE_DRIFT]);
    /* Nor do waits that are shorter for that reason hide what grew. */
    scene.costs[0].after = 15;
    scene.costs[1].after = 25;
    assert_usual(try_pairs(scene, "work").named);
}

static struct verdict verdict_of_equal(struct profile *profile, int64_t samples)
{
    sketch(profile, "main|a", samples / 2);
    sketch(profile, "main|b", samples / 2);
    return verdict_of(&(struct comparison){profile, profile, BASIS_RUNS, 1, 0},
                      (struct gate){.bound = 0.05, .drift = DEFAULT_DRIFT});
}

static void too_few_samples_are_said_to_be(void **state)
{
    /* 3 * sqrt(2 * n) is 5% of n at 7,200. */
    struct verdict verdict = verdict_of_equal(*state, 200);
    assert_int_equal(verdict.outcome, OUTCOME_FEW_SAMPLES);
    assert_float_equal(verdict.samples_needed, 7200, 1.5);
    assert_int_equal(verdict_of_equal(*state, 6990).outcome, OUTCOME_FEW_SAMPLES);
    assert_int_equal(verdict_of_equal(*state, 20).outcome, OUTCOME_PASSED);
}

static void serve(struct profile *profile, const char *endpoint, int64_t requests, int64_t ticks,
                  int64_t queries)
{
    uint32_t labels = sketch_label(profile, "endpoint", endpoint);
    profile->info.requests = REQUESTS_WHOLE;
    profile->info.calls = CALLS_EXACT;
    profile_add_requests(profile, labels, requests);
    profile_add(profile, (struct profile_entry){.stack = sketch_stack(profile, "main|[sql SELECT]"),
                                                .labels = labels,
                                                .value = requests * ticks * SKETCH_PERIOD_NS,
                                                .calls = requests * queries});
}

static void a_request_costs_the_same_in_any_mix(void **state)
{
    struct profile *before = *state, *after = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
    serve(before, "cheap", 900, 1, 2);
    serve(before, "dear", 100, 50, 40);
    serve(before, "gone", 10, 500, 0);
    serve(after, "cheap", 1500, 1, 2);
    serve(after, "dear", 1500, 50, 41);
    serve(after, "new", 5, 900, 7);
    struct per_request counts;
    struct comparison comparison;
    assert_int_equal(per_request_compare(&counts, before, after, &comparison, NULL), 0);
    struct values totals = comparison_totals(&comparison);
    /* The shares that both have are 50% cheap and 10% dear. */
    double ticks = (0.5 * 1 + 0.1 * 50) / 0.6;
    assert_float_equal(totals.before / comparison.requests / SKETCH_PERIOD_NS, ticks, 1e-4);
    assert_float_equal(totals.after / comparison.requests / SKETCH_PERIOD_NS, ticks, 1e-4);
    assert_int_equal(counts.calls.count, 1);
    assert_string_equal(counts.calls.items->endpoint->name, "dear");
    assert_true(counts.calls.items->calls.before == 40 && counts.calls.items->calls.after == 41);
    assert_false(counts.has_cut_requests || counts.lacks_calls);
    per_request_free(&counts);

    after->info.requests = REQUESTS_STARTED;
    after->info.calls = CALLS_AT_LEAST;
    assert_int_equal(per_request_compare(&counts, before, after, &comparison, NULL), 0);
    assert_true(counts.has_cut_requests && counts.lacks_calls && !counts.is_by_endpoint);
    assert_float_equal(comparison.scale, 3005.0 / 1010, 1e-6);
    per_request_free(&counts);
    profile_free(after);
}

static enum outcome outcome_of_calls(int64_t queries, enum call_counts counts)
{
    struct profile *profiles[2];
    for (int side = 0; side < 2; side++) {
        struct profile *timed = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
        serve(timed, "a", 1, 1, side ? queries : 100);
        timed->info.calls = side ? CALLS_EXACT : counts;
        profiles[side] = profile_of_calls(timed);
        profile_free(timed);
    }
    struct verdict verdict =
        verdict_of(&(struct comparison){profiles[0], profiles[1], BASIS_RUNS, 1, 0},
                   (struct gate){.bound = 0.05, .drift = DEFAULT_DRIFT});
    ARRAY_FREE(verdict.causes);
    profile_free(profiles[0]);
    profile_free(profiles[1]);
    return verdict.outcome;
}

static void calls_have_neither_noise_nor_drift(void **state)
{
    (void)state;
    assert_int_equal(outcome_of_calls(105, CALLS_EXACT), OUTCOME_PASSED);
    assert_int_equal(outcome_of_calls(106, CALLS_EXACT), OUTCOME_REGRESSED);
    assert_int_equal(outcome_of_calls(106, CALLS_AT_LEAST), OUTCOME_MISSING_CALLS);
}

#define SEEDED_TEST(test) cmocka_unit_test_setup(test, set_seed)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(chance_passes_the_noise_once_in_370_times),
        SEEDED_TEST(more_suspects_and_fewer_runs_take_more_deviations),
        SEEDED_TEST(equal_runs_do_not_fail),
        SEEDED_TEST(a_regression_is_measured_and_named_whatever_the_machine_does),
        SEEDED_TEST(the_function_that_grew_is_named),
        SEEDED_TEST(moving_or_saving_work_is_no_regression),
        SEEDED_TEST(growth_under_the_bound_passes),
        SEEDED_TEST(growth_of_everything_counts_past_the_drift),
        SEEDED_TEST(waits_have_the_noise_that_time_shows),
        SEEDED_TEST(a_busy_machine_lengthens_waits),
        SKETCH_TEST(too_few_samples_are_said_to_be),
        SKETCH_TEST(a_request_costs_the_same_in_any_mix),
        SEEDED_TEST(calls_have_neither_noise_nor_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
