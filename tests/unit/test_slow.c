/* --slower-than at its limit of held samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_store_loses_only_what_it_would_hold)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
