/* Requests, their endpoints and --slower-than, on scripted records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "fake_kernel.h"

#define SLOW_NS 1000

static void start(struct request_options options)
{
    fake_start((struct pipeline_options){.requests = options, .waits = true});
    fake_process(RECORD_PROCESS, 1, 11);
    fake_process(RECORD_PROCESS, 2, 12);
}

static void samples_alone_tell_one_request_from_the_next(void **state)
{
    (void)state;
    start((struct request_options){0});
    TICK(.time = 1, .path = "/a/1", .function = "f");
    TICK(.time = 2, .path = "/a/1", .function = "g", .request_time = 5);
    TICK(.time = 3, .path = "/a/1", .function = "f", .pid = 2);
    TICK(.time = 4, .path = "/a/2", .function = "f", .request_time = 6);
    TICK(.time = 5);
    TICK(.time = 6, .path = "/b", .function = "f");
    TICK(.time = 7, .path = "/c", .function = "f");
    ASSERT_DELIVERED("#1 GET /a/{id} f 10\n"
                     "#1 GET /a/{id} g 10\n"
                     "#2 GET /a/{id} f 10\n"
                     "#3 GET /a/{id} f 10\n"
                     "#0 - [outside php code] 10\n"
                     "#4 GET /b f 10\n"
                     "#5 GET /c f 10\n");
    assert_int_equal(FAKE_COUNT(KEPT), 7);
    fake_finish();
}

static void only_slow_requests_pass_and_they_pass_whole(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    fake_event(RECORD_REQUEST_START, 1, 100, 0);
    TICK(.time = 110, .path = "/fast", .function = "f");
    WAIT(.time = 120, .path = "/fast", .function = "sleep");
    fake_event(RECORD_WAKE, 1, 130, 120);
    fake_event(RECORD_REQUEST_END, 1, 99 + SLOW_NS, 0);
    fake_event(RECORD_REQUEST_START, 1, 2000, 0);
    TICK(.time = 2010, .path = "/slow", .function = "g");
    WAIT(.time = 2020, .path = "/slow", .function = "sleep");
    fake_event(RECORD_WAKE, 1, 2500, 2020);
    ASSERT_DELIVERED("");
    fake_event(RECORD_REQUEST_END, 1, 2000 + SLOW_NS, 0);
    ASSERT_DELIVERED("#2 GET /slow g 10\n#2 GET /slow sleep [waiting] 480\n");

    requests_flush(fake.pipeline->requests, 9000, true);
    const struct slow_requests *slow = requests_slow(fake.pipeline->requests);
    assert_int_equal(slow->total, 1);
    assert_int_equal(slow->slowest[0].ns, SLOW_NS);
    assert_true(slow->slowest[0].finished);
    assert_int_equal(FAKE_COUNT(FILTERED), 1);
    assert_int_equal(FAKE_COUNT(WAITS), 1);
    fake_finish();
}

static void a_request_that_is_cut_off_is_listed_as_unfinished(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    for (uint32_t pid = 1; pid <= 2; pid++) {
        fake_event(RECORD_REQUEST_START, pid, 100, 0);
        TICK(.pid = pid, .time = 1200, .path = "/a", .function = "f");
    }
    fake_process(RECORD_EXIT, 1, 11);
    requests_flush(fake.pipeline->requests, 5100, true);
    const struct slow_requests *slow = requests_slow(fake.pipeline->requests);
    assert_int_equal(slow->listed, 2);
    assert_int_equal(slow->slowest[0].ns, 5000);
    assert_int_equal(slow->slowest[1].ns, 1100);
    assert_false(slow->slowest[0].finished || slow->slowest[1].finished);
    fake_finish();
}

static void the_weight_of_a_thinned_wait_is_not_its_length(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    WAIT(.time = 100, .path = "/a", .function = "read", .thinning = 10);
    fake_event(RECORD_WAKE, 1, 110, 100);
    requests_flush(fake.pipeline->requests, 120, true);
    ASSERT_DELIVERED("");
    fake_finish();
}

static void a_phase_belongs_to_its_request(void **state)
{
    (void)state;
    start((struct request_options){0});
    TICK(.time = 1, .path = "/a", .flags = SAMPLE_BEFORE_SCRIPT);
    TICK(.time = 2, .path = "/a", .flags = SAMPLE_AFTER_SCRIPT);
    TICK(.time = 3, .path = "/a", .flags = SAMPLE_BEFORE_SCRIPT);
    ASSERT_DELIVERED("#1 GET /a [outside php code] [before script] 10\n"
                     "#1 GET /a [outside php code] [after script] 10\n"
                     "#2 GET /a [outside php code] [before script] 10\n");
    fake_finish();
}

static void a_script_is_no_slow_request(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    TICK(.time = 1, .function = "f");
    TICK(.time = 5000, .function = "f");
    requests_flush(fake.pipeline->requests, 6000, true);
    ASSERT_DELIVERED("");
    assert_int_equal(FAKE_COUNT(FILTERED), 2);
    fake_finish();
}

static void a_full_store_loses_only_what_it_would_hold(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    fake_event(RECORD_REQUEST_START, 1, 1, 0);
    fake_event(RECORD_REQUEST_START, 2, 1, 0);
    for (int i = 0; i < MAX_HELD + 3; i++)
        TICK(.time = 2);
    WAIT(.time = 2, .function = "sleep");
    fake_event(RECORD_WAKE, 1, 3, 2);
    TICK(.pid = 2, .time = 1 + SLOW_NS, .path = "/b", .function = "f");
    fake_event(RECORD_REQUEST_END, 1, 4, 0);
    requests_flush(fake.pipeline->requests, 1 + SLOW_NS, true);

    ASSERT_DELIVERED("#2 GET /b f 10\n");
    assert_int_equal(FAKE_COUNT(LOST_HELD_TOO_MANY), 3);
    assert_int_equal(FAKE_COUNT(LOST_WAITS), 1);
    assert_int_equal(FAKE_COUNT(FILTERED), MAX_HELD);
    fake_finish();
}

static void a_request_whose_start_was_lost_counts_and_none_counts_twice(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    int64_t now = clock_now_ns();
    double began = (double)clock_epoch_ns() / 1e9 - 1;
    fake_event(RECORD_REQUEST_START, 1, now - NS_PER_S, 0);
    TICK(.time = now, .path = "/a", .function = "f", .request_time = began);
    fake_event(RECORD_REQUEST_END, 1, now, 0);
    TICK(.time = now, .path = "/a", .request_time = began);
    TICK(.time = now, .path = "/a", .function = "g", .request_time = began + 0.5);
    requests_flush(fake.pipeline->requests, now, true);
    ASSERT_DELIVERED("#1 GET /a f 10\n#1 GET /a [outside php code] 10\n#2 GET /a g 10\n");
    assert_int_equal(requests_slow(fake.pipeline->requests)->total, 2);
    fake_finish();
}

static void held_samples_outlive_their_generation_of_symbols(void **state)
{
    (void)state;
    start((struct request_options){.slower_than_ns = SLOW_NS});
    fake_event(RECORD_REQUEST_START, 1, 100, 0);
    TICK(.time = 110, .path = "/a", .function = "f");
    WAIT(.time = 120, .path = "/a", .function = "sleep");
    uint32_t generation = symbols_generation(fake.pipeline->symbols);
    symbols_charge(fake.pipeline->symbols, 0, 1U << 30);
    pipeline_renew_symbols(fake.pipeline);
    assert_int_not_equal(symbols_generation(fake.pipeline->symbols), generation);
    fake_event(RECORD_WAKE, 1, 2120, 120);
    ASSERT_DELIVERED("#1 GET /a f 10\n#1 GET /a sleep [waiting] 2000\n");
    fake_finish();
}

static void what_a_filter_leaves_out_takes_no_endpoint(void **state)
{
    (void)state;
    start((struct request_options){.endpoints = {.filter = "/a*", .limit = 1}});
    TICK(.time = 1, .path = "/b", .function = "f");
    TICK(.time = 2, .path = "/a", .function = "f");
    TICK(.time = 3, .path = "/ab", .function = "f");
    TICK(.time = 4);
    ASSERT_DELIVERED("#2 GET /a f 10\n#3 [other endpoints] f 10\n");
    assert_int_equal(FAKE_COUNT(FILTERED), 2);
    fake_finish();
}

static void a_scanner_cannot_take_every_endpoint(void **state)
{
    (void)state;
    start((struct request_options){.endpoints = {.limit = 3, .memory_ns = 10 * NS_PER_S}});
    static const char *const paths[] = {"/w", "/x", "/y", "/shop", "/z", "/shop", "/y"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TICK(.time = 1 + (int64_t)i, .path = paths[i], .function = "f");
    TICK(.time = 20 * NS_PER_S, .path = "/new", .function = "f");
    ASSERT_DELIVERED("#1 GET /w f 10\n"
                     "#2 GET /x f 10\n"
                     "#3 [other endpoints] f 10\n"
                     "#4 [other endpoints] f 10\n"
                     "#5 [other endpoints] f 10\n"
                     "#6 GET /shop f 10\n"
                     "#7 [other endpoints] f 10\n"
                     "#8 GET /new f 10\n");
    fake_finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_alone_tell_one_request_from_the_next),
        cmocka_unit_test(only_slow_requests_pass_and_they_pass_whole),
        cmocka_unit_test(a_request_that_is_cut_off_is_listed_as_unfinished),
        cmocka_unit_test(the_weight_of_a_thinned_wait_is_not_its_length),
        cmocka_unit_test(a_phase_belongs_to_its_request),
        cmocka_unit_test(a_script_is_no_slow_request),
        cmocka_unit_test(a_full_store_loses_only_what_it_would_hold),
        cmocka_unit_test(a_request_whose_start_was_lost_counts_and_none_counts_twice),
        cmocka_unit_test(held_samples_outlive_their_generation_of_symbols),
        cmocka_unit_test(what_a_filter_leaves_out_takes_no_endpoint),
        cmocka_unit_test(a_scanner_cannot_take_every_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
