/* Time off the CPU, on scripted records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_kernel.h"

static void start(void)
{
    fake_start((struct pipeline_options){.waits = true});
    fake_process(RECORD_PROCESS, 1, 11);
}

static void confirm(int64_t since, int64_t now)
{
    requests_confirm_wait(fake.pipeline->requests, 1,
                          &(struct thread){.waiting_since = since, .pid = 1}, now);
}

static void a_wait_lasts_until_its_wake(void **state)
{
    (void)state;
    start();
    WAIT(.time = 100, .function = "sleep");
    ASSERT_DELIVERED("");
    fake_event(RECORD_WAKE, 1, 350, 100);
    TICK(.time = 400, .function = "f", .flags = SAMPLE_WAIT | SAMPLE_RUNNABLE);
    fake_event(RECORD_WAKE, 1, 420, 400);
    ASSERT_DELIVERED("#1 - sleep [waiting] 250\n#1 - f [waiting for cpu] 20\n");
    assert_int_equal(FAKE_COUNT(WAITS), 2);
    assert_int_equal(FAKE_COUNT(KEPT), 0);
    fake_finish();
}

static void a_wait_that_goes_on_is_delivered_in_parts_and_counted_once(void **state)
{
    (void)state;
    start();
    WAIT(.time = 100, .function = "sleep");
    confirm(100, 300);
    confirm(100, 350);
    fake_event(RECORD_WAKE, 1, 360, 100);
    ASSERT_DELIVERED(
        "#1 - sleep [waiting] 200\n#1 - sleep [waiting] 50 more\n#1 - sleep [waiting] 10 more\n");
    assert_int_equal(FAKE_COUNT(WAITS), 1);
    fake_finish();
}

static void a_wait_whose_end_was_lost_gets_no_time_of_another(void **state)
{
    (void)state;
    start();
    WAIT(.time = 100, .function = "sleep");
    confirm(0, 200);
    confirm(500, 600);
    fake_event(RECORD_WAKE, 1, 900, 500);
    confirm(100, 1000);
    ASSERT_DELIVERED("");
    fake_finish();
}

static void a_thinned_wait_counts_by_its_odds_unless_it_was_read_from_outside(void **state)
{
    (void)state;
    start();
    WAIT(.time = 100, .function = "read", .thinning = 3);
    confirm(100, 105);
    fake_event(RECORD_WAKE, 1, 110, 100);
    WAIT(.time = 200, .function = "read", .thinning = 3);
    WAIT(.time = 200, .function = "read");
    fake_event(RECORD_WAKE, 1, 900, 200);
    ASSERT_DELIVERED("#1 - read [waiting] 80\n#1 - read [waiting] 700\n");
    fake_finish();
}

static void the_waits_of_a_process_end_with_it(void **state)
{
    (void)state;
    start();
    WAIT(.time = 100, .function = "sleep", .tid = 5);
    fake_process(RECORD_EXIT, 1, 11);
    requests_confirm_wait(fake.pipeline->requests, 5,
                          &(struct thread){.waiting_since = 100, .pid = 1}, 900);
    ASSERT_DELIVERED("");
    fake_finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_lasts_until_its_wake),
        cmocka_unit_test(a_wait_that_goes_on_is_delivered_in_parts_and_counted_once),
        cmocka_unit_test(a_wait_whose_end_was_lost_gets_no_time_of_another),
        cmocka_unit_test(a_thinned_wait_counts_by_its_odds_unless_it_was_read_from_outside),
        cmocka_unit_test(the_waits_of_a_process_end_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
