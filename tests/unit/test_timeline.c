/* Where a request's events are drawn. Times are microseconds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "output/timeline.h"

#define US INT64_C(1000)
#define PERIOD 10000
#define TICK(at, its_stack)                                                                        \
    {                                                                                              \
        (at) * US, PERIOD *US, its_stack, THREAD_RUNNING, false, 0                                 \
    }
#define WAIT(from, to, its_stack)                                                                  \
    {                                                                                              \
        (to) * US, ((to) - (from)) * US, its_stack, THREAD_BLOCKED, false, 0                       \
    }
#define CALL(at, its_stack)                                                                        \
    {                                                                                              \
        (at) * US, 0, its_stack, THREAD_RUNNING, true, 0                                           \
    }

struct expected {
    int64_t start, end;
    uint32_t continued;
};

static struct symbols *symbols;
/* main:1 > work, main:2 > work, and main:1 > work > query > [sql] */
static uint32_t work, later_work, query;

static uint32_t push(uint32_t stack, const char *name, uint32_t line)
{
    struct symbol_function function = {.name = symbol_intern_text(symbols, name)};
    struct symbol_frame frame = {.function = symbol_intern_function(symbols, function),
                                 .line = line};
    return symbol_intern_stack(symbols, stack, symbol_intern_frame(symbols, frame));
}

static void check(int64_t duration, struct request_event *events, size_t count,
                  const struct expected *expected)
{
    struct request_record request = {
        .symbols = symbols, .duration_ns = duration * US, .events = {events, count, count}};
    struct timeline timeline = {0};
    /* The second time, nothing of the first may show. */
    timeline_lay_out(&timeline, &request);
    timeline_lay_out(&timeline, &request);
    assert_int_equal(timeline.pieces.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(timeline.pieces.items[i].start_us, expected[i].start);
        assert_int_equal(timeline.pieces.items[i].end_us, expected[i].end);
        assert_int_equal(timeline.pieces.items[i].continued, expected[i].continued);
    }
    timeline_free(&timeline);
}

static void ticks_stay_inside_the_request(void **state)
{
    (void)state;
    struct request_event events[] = {TICK(3000, work), TICK(13000, work), TICK(23000, work)};
    check(22000, events, COUNT_OF(events),
          (struct expected[]){{0, 3000, 0}, {3000, 13000, 2}, {13000, 22000, 2}});
}

static void a_tick_covers_no_wait_and_no_start_of_a_call(void **state)
{
    (void)state;
    struct request_event events[] = {WAIT(1000, 9000, work), TICK(12000, work), CALL(20000, query),
                                     TICK(22000, query)};
    check(30000, events, COUNT_OF(events),
          (struct expected[]){
              {1000, 9000, 0}, {9000, 12000, 2}, {20000, 20000, 2}, {20000, 22000, 4}});
}

static void a_wait_keeps_its_place_against_earlier_events(void **state)
{
    (void)state;
    struct request_event events[] = {TICK(10000, work), CALL(10100, query),
                                     WAIT(9900, 15000, query)};
    check(30000, events, COUNT_OF(events),
          (struct expected[]){{0, 9900, 0}, {9900, 9900, 2}, {9900, 15000, 4}});
}

static void each_call_and_each_line_starts_anew(void **state)
{
    (void)state;
    struct request_event events[] = {CALL(100, query), WAIT(200, 300, query), CALL(400, query),
                                     WAIT(500, 600, later_work)};
    check(1000, events, COUNT_OF(events),
          (struct expected[]){{100, 100, 0}, {200, 300, 4}, {400, 400, 2}, {500, 600, 1}});
}

static void frames_do_not_span_lost_ticks(void **state)
{
    (void)state;
    struct request_event events[] = {TICK(10000, work), TICK(40000, work), TICK(70001, work)};
    check(80000, events, COUNT_OF(events),
          (struct expected[]){{0, 10000, 0}, {30000, 40000, 2}, {60001, 70001, 0}});
}

static void impossible_times_give_pieces_in_order(void **state)
{
    (void)state;
    struct request_event events[] = {
        {.end_ns = INT64_MIN, .ns = INT64_MAX, .state = THREAD_BLOCKED},
        WAIT(100, 500, 0),
        WAIT(300, 700, 0),
        {.end_ns = 200 * US, .ns = INT64_MIN},
        {.end_ns = INT64_MAX, .ns = INT64_MAX, .state = THREAD_RUNNABLE},
        CALL(2000, 0),
    };
    check(1000, events, COUNT_OF(events),
          (struct expected[]){{0, 0, 0},
                              {100, 500, 0},
                              {500, 700, 0},
                              {700, 700, 0},
                              {700, 1000, 0},
                              {1000, 1000, 0}});
}

int main(void)
{
    symbols = symbols_new();
    work = push(push(0, "main", 1), "work", 7);
    later_work = push(push(0, "main", 2), "work", 7);
    query = push(push(work, "query", 0), "[sql]", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_stay_inside_the_request),
        cmocka_unit_test(a_tick_covers_no_wait_and_no_start_of_a_call),
        cmocka_unit_test(a_wait_keeps_its_place_against_earlier_events),
        cmocka_unit_test(each_call_and_each_line_starts_anew),
        cmocka_unit_test(frames_do_not_span_lost_ticks),
        cmocka_unit_test(impossible_times_give_pieces_in_order),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    symbols_release(symbols);
    return failures;
}
