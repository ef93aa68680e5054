/* --slower-than at its limit of held samples, and when an event is lost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "session/slow.h"

#define THRESHOLD_NS 1000

static void count(void *delivered, const struct observation *observation)
{
    (void)observation;
    ++*(int *)delivered;
}

static void observe(struct slow *slow, pid_t tid, enum thread_state state, int64_t time)
{
    slow_observe(slow,
                 &(struct observation){{.tid = tid, .state = state}, time, .has_endpoint = true});
}

static void a_full_store_loses_only_what_it_would_hold(void **state)
{
    (void)state;
    int delivered = 0;
    struct profile *profile = profile_new(MODE_WALL, 1);
    struct slow *slow = slow_new(THRESHOLD_NS, &profile, count, &delivered);
    slow_request_start(slow, 1, 1);
    slow_request_start(slow, 2, 1);
    for (int i = 0; i < MAX_HELD + 3; i++)
        observe(slow, 1, THREAD_RUNNING, 2);
    observe(slow, 1, THREAD_BLOCKED, 2);
    observe(slow, 2, THREAD_RUNNING, 1 + THRESHOLD_NS);
    slow_request_end(slow, 1, 3);

    assert_int_equal(delivered, 1);
    assert_int_equal(slow_counts(slow).ticks_lost, 3);
    assert_int_equal(slow_counts(slow).waits_lost, 1);
    assert_int_equal(slow_counts(slow).ticks_left_out, MAX_HELD);
    slow_free(slow);
    profile_free(profile);
}

static void a_request_whose_start_was_lost_counts_and_none_counts_twice(void **state)
{
    (void)state;
    int delivered = 0;
    struct profile *profile = profile_new(MODE_CPU, 1);
    struct slow *slow = slow_new(THRESHOLD_NS, &profile, count, &delivered);
    int64_t now = clock_now_ns();
    struct observation tick = {{.tid = 1}, now, clock_epoch_ns() - NS_PER_S, true, true};
    slow_request_start(slow, 1, now - NS_PER_S);
    slow_observe(slow, &tick);
    slow_request_end(slow, 1, now);
    slow_observe(slow, &tick);
    assert_int_equal(delivered, 1);

    tick.request_epoch_ns++;
    slow_observe(slow, &tick);
    slow_request_end(slow, 1, now);
    assert_int_equal(delivered, 2);
    assert_int_equal(slow_counts(slow).requests, 2);
    slow_free(slow);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_store_loses_only_what_it_would_hold),
        cmocka_unit_test(a_request_whose_start_was_lost_counts_and_none_counts_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
