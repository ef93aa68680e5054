/* Slices of time and counts of requests, through merging, filtering and files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "input/filter.h"
#include "input/input.h"
#include "pprof/encode.h"
#include "pprof/gzip.h"
#include "profile/slices.h"
#include "reqfile/writer.h"
#include "request_sketch.h"

/* A multiple of every width that these tests reach. */
#define START_NS (INT64_C(1772373504) * NS_PER_S)
#define AT(seconds) (START_NS + (int64_t)((seconds)*NS_PER_S))

static void add(struct profile *profile, const char *frames, int64_t value, double from, double to)
{
    struct profile_entry entry = {.stack = sketch_stack(profile, frames), .value = value};
    slices_add(profile, entry, AT(from), AT(to));
}

static int64_t value_in(const struct profile *profile, int64_t from_ns, int64_t to_ns)
{
    const struct slicing *slicing = &profile->info.slicing;
    int64_t sum = 0;
    PROFILE_FOR_EACH (entry, profile) {
        uint32_t position = slice_position(slicing, entry);
        assert_in_range(position, 0, slicing->count - 1);
        int64_t start_ns = slice_start_epoch_ns(slicing, position);
        sum += start_ns >= from_ns && start_ns + slicing->width_ns <= to_ns ? entry->value : 0;
    }
    return sum;
}

static struct profile *parse(struct buffer *content, struct input_options options)
{
    struct input input;
    struct error error;
    options.max_size = 1 << 24;
    assert_int_equal(input_parse("file", content, &options, &input, &error), 0);
    buffer_free(content);
    return input.profile;
}

static struct profile *through_pprof(const struct profile *profile, struct input_options options)
{
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    struct buffer content = {0};
    pprof_encode(profile, entries, count, &content);
    assert_int_equal(gzip_expand(&content, 1 << 24, &(struct error){""}), 0);
    return parse(&content, options);
}

static void test_a_wait_is_shared_out_over_its_time(void **state)
{
    struct profile *profile = *state;
    slices_begin(profile);
    add(profile, "sleep", 1001, 0.25, 1.25);
    assert_int_equal(profile_total(profile), 1001);
    assert_int_equal(profile->info.slicing.count, 64);
    assert_in_range(value_in(profile, AT(0.25), AT(0.75)), 480, 501);
    assert_in_range(value_in(profile, AT(1), AT(1.25)), 250, 260);
}

static void test_values_keep_their_time_as_the_run_grows_either_way(void **state)
{
    struct profile *profile = *state;
    slices_begin(profile);
    add(profile, "a", 1, 500.5, 500.5);
    add(profile, "a", 20, 1000.5, 1000.5);
    add(profile, "a", 300, 0.5, 0.5);
    assert_int_equal(profile->info.slicing.width_ns, 4 * NS_PER_S);
    assert_int_equal(value_in(profile, AT(0), AT(4)), 300);
    assert_int_equal(value_in(profile, AT(500), AT(504)), 1);
    assert_int_equal(value_in(profile, AT(1000), AT(1004)), 20);
}

static void test_slices_multiply_the_entries_only_so_far(void **state)
{
    struct profile *profile = *state;
    slices_begin(profile);
    enum {
        STACKS = 2000
    };
    for (int slice = 0; slice < MAX_SLICES; slice++) {
        int64_t time_ns = START_NS + slice * FINEST_SLICE_NS;
        for (uint32_t stack = 1; stack <= STACKS; stack++)
            slices_add(profile, (struct profile_entry){.stack = stack, .value = 1}, time_ns,
                       time_ns);
    }
    assert_in_range(profile->entries.count, 16 * STACKS, 64 * STACKS);
    assert_int_equal(value_in(profile, AT(0), AT(2)), STACKS * MAX_SLICES / 2);
    assert_int_equal(profile_total(profile), STACKS * MAX_SLICES);
}

static void test_a_full_store_gives_up_slices_and_not_samples(void **state)
{
    struct profile *profile = *state;
    slices_begin(profile);
    struct sample sample = {.stack = sketch_stack(profile, "a"), .ns = 1, .time_ns = AT(0)};
    assert_true(profile_add_sample(profile, &sample));
    symbols_set_limit(profile->symbols, 1);
    sample.time_ns = AT(1);
    assert_true(profile_add_sample(profile, &sample));
    assert_int_equal(profile_total(profile), 2);
    assert_int_equal(profile->info.slicing.width_ns, 0);
}

static void test_merging_takes_the_longer_slices_or_none(void **state)
{
    struct profile *profile = *state, *interval = profile_new(MODE_WALL, 1);
    slices_begin(profile);
    add(profile, "a", 7, 1, 1);
    sketch_add(interval, sketch_stack(interval, "b"), 0, 1000);
    interval->info.start_epoch_ns = AT(26);
    interval->info.duration_ns = 10 * NS_PER_S;
    slices_from_span(interval);
    profile_merge(profile, interval, NULL);
    assert_int_equal(profile->info.slicing.width_ns, 16 * NS_PER_S);
    assert_int_equal(value_in(profile, AT(0), AT(16)), 7);
    assert_int_equal(value_in(profile, AT(16), AT(32)), 600);
    assert_int_equal(value_in(profile, AT(32), AT(48)), 400);

    slices_drop(interval);
    profile_merge(profile, interval, NULL);
    assert_int_equal(profile->info.slicing.width_ns, 0);
    assert_int_equal(profile->entries.count, 3);
    assert_int_equal(profile_total(profile), 2007);
    profile_free(interval);
}

static void test_pprof_keeps_slices_for_whoever_asks(void **state)
{
    struct profile *profile = *state;
    slices_begin(profile);
    add(profile, "a", 30, 0, 0);
    add(profile, "b", 5, 1, 1);
    add(profile, "a", 400, 2, 2);
    struct profile *sliced = through_pprof(profile, (struct input_options){.slices = true});
    assert_memory_equal(&sliced->info.slicing, &profile->info.slicing, sizeof(struct slicing));
    assert_int_equal(value_in(sliced, AT(0), AT(1)), 30);
    assert_int_equal(value_in(sliced, AT(1), AT(2)), 5);
    assert_int_equal(value_in(sliced, AT(2), AT(3)), 400);
    struct profile *whole = through_pprof(profile, (struct input_options){0});
    assert_int_equal(whole->entries.count, 3);
    assert_int_equal(profile_total(whole), 435);
    profile_free(sliced);
    profile_free(whole);
}

static void test_a_trace_has_slices(void **state)
{
    (void)state;
    struct buffer content = {0};
    buffer_printf(&content, "# phpperf trace version=1 mode=wall period_ns=10\n"
                            "2026-03-01T14:05:11Z state=blocked weight_ns=2000000000 frames=1\n"
                            "    sleep\n"
                            "2026-03-01T14:05:12Z state=running weight_ns=10 frames=1\n"
                            "    work\n");
    struct profile *profile = parse(&content, (struct input_options){.slices = true});
    int64_t second = SKETCH_EPOCH_NS + NS_PER_S;
    assert_int_equal(value_in(profile, SKETCH_EPOCH_NS, second), NS_PER_S);
    assert_int_equal(value_in(profile, second, second + 2 * NS_PER_S), NS_PER_S + 10);
    profile_free(profile);
}

/* Of three requests to /a, the last is unfinished. The two to /b have no sample. */
static struct profile *read_traffic(struct input_options options)
{
    struct symbols *symbols = symbols_new();
    struct reqfile_writer *writer = reqfile_writer_new();
    struct buffer content = {0};
    for (int i = 0; i < 5; i++) {
        struct request_record request = sketch_request(symbols, i < 3 ? "GET /a" : "GET /b", 10);
        request.is_unfinished = i == 2;
        if (i < 3)
            sketch_event(&request, THREAD_RUNNING, i ? "often" : "seldom", 10);
        reqfile_write(writer, &(struct reqfile_header){.period_ns = MS(10)}, &request, &content);
        ARRAY_FREE(request.events);
    }
    reqfile_writer_free(writer);
    symbols_release(symbols);
    return parse(&content, options);
}

static void assert_requests(const struct profile *profile, struct filter_rule rule,
                            enum request_counts counts, int64_t total)
{
    struct profile *kept = filter_apply(&(struct filter){.rules = {rule}, .count = 1}, profile);
    assert_int_equal(kept->info.requests, counts);
    if (counts)
        assert_int_equal(kept->total_requests, total);
    profile_free(kept);
}

static void test_requests_are_chosen_by_labels_and_not_by_functions(void **state)
{
    (void)state;
    const struct filter_rule by_endpoint = {.label = "endpoint", .pattern = "/b"};
    const struct filter_rule by_function = {.pattern = "seldom"};
    struct profile *read = read_traffic((struct input_options){.whole_requests = true});
    struct profile *whole = through_pprof(read, (struct input_options){0});
    assert_int_equal(profile_total(whole), MS(20));
    assert_requests(whole, by_function, REQUESTS_WHOLE, 4);
    assert_requests(whole, by_endpoint, REQUESTS_WHOLE, 2);

    struct profile *all = read_traffic((struct input_options){0});
    assert_requests(all, by_function, REQUESTS_STARTED, 5);
    assert_requests(all, by_endpoint, REQUESTS_NOT_COUNTED, 0);
    profile_free(read);
    profile_free(whole);
    profile_free(all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(test_a_wait_is_shared_out_over_its_time),
        SKETCH_TEST(test_values_keep_their_time_as_the_run_grows_either_way),
        SKETCH_TEST(test_slices_multiply_the_entries_only_so_far),
        SKETCH_TEST(test_a_full_store_gives_up_slices_and_not_samples),
        SKETCH_TEST(test_merging_takes_the_longer_slices_or_none),
        SKETCH_TEST(test_pprof_keeps_slices_for_whoever_asks),
        cmocka_unit_test(test_a_trace_has_slices),
        cmocka_unit_test(test_requests_are_chosen_by_labels_and_not_by_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
