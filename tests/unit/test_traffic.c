#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/cause.h"
#include "analysis/steps.h"
#include "analysis/traffic.h"
#include "request_sketch.h"

#define NOTE "main@/a.php@40|load_note@/a.php@17|PDO::query|[sql SELECT note]"
#define NOTE_ELSEWHERE "main@/a.php@41|PDO::query|[sql SELECT note]"
#define HOOK "main@/a.php@2|do_action@/wp-includes/plugin.php@9|[hook init]"

static void percentiles_are_exact_while_few_and_then_within_a_percent(void **state)
{
    (void)state;
    struct durations durations = {0};
    for (int64_t count = 1; count <= 100000; count++) {
        durations_add(&durations, count * 1000);
        if (count == 1 || count == 200 || count == 4096) {
            assert_int_equal(durations_percentile(&durations, 50), (count + 1) / 2 * 1000);
            assert_int_equal(durations_percentile(&durations, 99), count == 1     ? 1000
                                                                   : count == 200 ? 198000
                                                                                  : 4056000);
        }
    }
    for (int percent = 1; percent <= 100; percent++)
        assert_in_range(durations_percentile(&durations, percent), percent * 990000,
                        percent * 1010000);
    durations_add(&durations, INT64_MAX);
    assert_int_equal(durations.longest_ns, INT64_MAX);
    assert_true(durations.values.capacity <= 4096);
    durations_free(&durations);
}

/* Frees the request's events. */
static void assert_cause(struct request_record *request, const char *expected)
{
    struct activities activities = {0};
    struct buffer text = {0};
    activities_measure(&activities, request);
    (request->failure ? cause_append_failure : cause_append_largest)(&text, &activities, request);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    activities_free(&activities);
    ARRAY_FREE(request->events);
}

static void the_largest_cause_is_a_call_a_function_or_a_state(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 100);
    assert_cause(&request, "100.0 ms on the CPU, with no sample");
    sketch_calls(&request, 40, NOTE, 1);
    sketch_event(&request, THREAD_BLOCKED, "main@/a.php@9|usleep", 30);
    assert_cause(&request, "40.0 ms in 40 calls of [sql SELECT note] at /a.php:17");
    sketch_calls(&request, 1, HOOK "|PDO::query|[sql SELECT 1]", 20);
    sketch_event(&request, THREAD_BLOCKED, HOOK "|nap@/p.php@9|usleep", 15)->thinning = 1;
    assert_cause(&request, "30.0 ms in usleep at /p.php:9");
    sketch_event(&request, THREAD_RUNNING, "main@/a.php@9|hot@/b.php@3", 10);
    sketch_event(&request, THREAD_RUNNING, "main@/a.php@9|hot@/b.php@4", 10);
    sketch_event(&request, THREAD_RUNNING, "main@/a.php@9|cold@/b.php@8", 15);
    assert_cause(&request, "100.0 ms on the CPU; most in one place: 20.0 ms in hot at /b.php");
    sketch_calls(&request, 1, "main@/a.php@9|find@/vendor/orm.php@1|run@/db.php@2|[sql X]", 50);
    assert_cause(&request, "50.0 ms in [sql X] at /a.php:9");
    request.cpu_ns = MS(30), request.runnable_ns = MS(70);
    sketch_event(&request, THREAD_RUNNING, "main@/a.php@9", 30);
    sketch_event(&request, THREAD_RUNNABLE, "main@/a.php@9", 70);
    assert_cause(&request, "70.0 ms waiting for a CPU");

    /* At the agent's 19 Hz, one tick outweighs all the CPU time of a short request. */
    request = sketch_request(*state, "GET /", 60);
    request.cpu_ns = MS(15), request.blocked_ns = MS(45);
    sketch_calls(&request, 1, NOTE, 45);
    sketch_event(&request, THREAD_RUNNING, "main@/a.php@9|hot@/b.php@3", 52);
    assert_cause(&request, "45.0 ms in [sql SELECT note] at /a.php:17");
}

static void a_failure_names_its_place_or_the_last_one_seen(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 100);
    request.last_stack = request_stack(*state, "main@/a.php@9|sleep");
    request.failure = FAILURE_KILLED, request.signal = 9;
    assert_cause(&request, "worker ended by SIGKILL, last seen in sleep at /a.php:9");
    request.failure = FAILURE_EXCEPTION, request.failure_line = 12;
    request.failure_class = symbol_intern_text(*state, "Shop\\Oops");
    request.failure_file = symbol_intern_text(*state, "/b.php");
    assert_cause(&request, "uncaught Shop\\Oops at /b.php:12");
}

static void the_jit_is_no_cause(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 100);
    sketch_event(&request, THREAD_RUNNING, "hot@/b.php@3|[jit trace start]|[jit]", 70);
    sketch_event(&request, THREAD_RUNNING, "hot@/b.php|[jit]", 30);
    assert_cause(&request, "100.0 ms in hot at /b.php");
}

static void a_call_has_the_time_within_it_once(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 100);
    sketch_event(&request, THREAD_RUNNING, HOOK "|" HOOK "|f@/p.php@1", 10);
    sketch_calls(&request, 2, HOOK "|" NOTE, 3);
    struct activities activities = {0};
    for (int round = 0; round < 2; round++) {
        activities_measure(&activities, &request);
        uint32_t id = activities_at(&activities, request_stack(*state, HOOK));
        assert_int_equal(ACTIVITY(&activities, id)->ns, MS(16));
        assert_int_equal(ACTIVITY(&activities, id)->count + ACTIVITY(&activities, id)->own_ns, 0);
    }
    activities_free(&activities);
    ARRAY_FREE(request.events);
}

static void steps_join_what_follows_and_keep_their_order(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 100);
    sketch_event(&request, THREAD_BLOCKED, "main@/a.php@9|usleep", 5);
    sketch_calls(&request, 1, NOTE_ELSEWHERE, 1);
    sketch_calls(&request, 40, NOTE, 1);
    struct activities activities = {0};
    activities_measure(&activities, &request);
    step_list steps = steps_of(&activities, &request);
    assert_int_equal(steps.count, 3);
    steps_keep_longest(&steps, 2);
    assert_true(steps.items[0].start_ns == 0 && steps.items[0].state == THREAD_BLOCKED);
    assert_true(steps.items[1].start_ns == MS(6) && steps.items[1].ns == MS(40));
    assert_int_equal(steps.items[1].count, 40);
    ARRAY_FREE(steps);
    activities_free(&activities);
    ARRAY_FREE(request.events);
}

static void add(struct traffic *traffic, struct activities *activities,
                struct request_record *request)
{
    activities_measure(activities, request);
    traffic_add(traffic, activities, request);
    ARRAY_FREE(request->events);
}

static void repeats_are_of_one_shape_and_line_and_ranked_by_time(void **state)
{
    (void)state;
    struct traffic traffic = {.rows = 2};
    struct activities activities = {0};
    for (int i = 0; i < 3; i++) {
        struct symbols *symbols = symbols_new();
        struct request_record request = sketch_request(symbols, "GET /", 100 + i % 2 * 50 + i);
        sketch_calls(&request, i ? 40 : 5, NOTE, 1);
        sketch_calls(&request, 5, NOTE_ELSEWHERE, 50);
        sketch_calls(&request, 6, "main@/a.php@50|curl_exec|[http GET api]", 10);
        sketch_calls(&request, 9, "main@/a.php@60|PDO::query|[sql (others)]", 99);
        add(&traffic, &activities, &request);
        symbols_release(symbols);
    }
    traffic_sort(&traffic);
    const struct repeat *first = traffic.repeats, *second = first->hh.next;
    assert_int_equal(HASH_COUNT(traffic.repeats), 2);
    assert_string_equal(first->call, "[http GET api] at /a.php:50");
    assert_true(first->ns == MS(180) && first->calls == 18 && first->requests == 3);
    assert_string_equal(second->call, "[sql SELECT note] at /a.php:17");
    assert_true(second->ns == MS(80) && second->most == 40 && second->requests == 2);
    assert_int_equal(traffic.endpoints->queries, 85 + 3 * (5 + 9));
    assert_int_equal(traffic.slowest.count, 2);
    assert_int_equal(traffic.slowest.items[0].request.duration_ns, MS(151));
    assert_int_equal(traffic.slowest.items[1].request.duration_ns, MS(102));
    traffic_free(&traffic);
    activities_free(&activities);
}

static void totals_stay_exact_past_every_limit(void **state)
{
    struct traffic traffic = {.rows = 10};
    struct activities activities = {0};
    for (int i = 0; i < 6000; i++) {
        char *endpoint = xasprintf("GET /%d", i), *call = xasprintf("m@/a.php@%d|q|[sql]", i + 1);
        struct request_record request = sketch_request(*state, endpoint, 1);
        request.status = 500;
        sketch_calls(&request, 6, call, 0.1);
        add(&traffic, &activities, &request);
        free(endpoint);
        free(call);
    }
    uint64_t requests = 0, failures = 0, queries = 0;
    for (struct endpoint_totals *totals = traffic.endpoints; totals; totals = totals->hh.next) {
        requests += totals->durations.count;
        failures += totals->failures;
        queries += totals->queries;
    }
    assert_true(requests == 6000 && failures == 6000 && queries == 36000);
    assert_true(HASH_COUNT(traffic.endpoints) == 2001 && traffic.in_other_endpoints == 4000);
    assert_true(HASH_COUNT(traffic.repeats) == 5000 && traffic.unlisted_repeats == 1000);
    assert_true(HASH_COUNT(traffic.failure_kinds) == 1000 && traffic.failures == 6000);
    traffic_free(&traffic);
    activities_free(&activities);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_exact_while_few_and_then_within_a_percent),
        REQUEST_TEST(the_largest_cause_is_a_call_a_function_or_a_state),
        REQUEST_TEST(a_failure_names_its_place_or_the_last_one_seen),
        REQUEST_TEST(the_jit_is_no_cause),
        REQUEST_TEST(a_call_has_the_time_within_it_once),
        REQUEST_TEST(steps_join_what_follows_and_keep_their_order),
        cmocka_unit_test(repeats_are_of_one_shape_and_line_and_ranked_by_time),
        REQUEST_TEST(totals_stay_exact_past_every_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
