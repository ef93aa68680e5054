/* How a request's samples, facts and outcome become its record, on scripted records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "fake_kernel.h"

#define STARTS (SAMPLE_FACTS | SAMPLE_REQUEST_START | SAMPLE_BEFORE_SCRIPT)
#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"

static struct buffer records;
static struct request_record last;

/* Writes "ENDPOINT STATUS DURATION=CPU+BLOCKED+RUNNABLE MARKS, EVENT@END/NS...". */
static void describe(void *context, const struct request_record *request)
{
    (void)context;
    const struct symbols *symbols = request->symbols;
    buffer_printf(
        &records, "%s %d %d=%d+%d+%d%s%s", symbol_string(symbols, request->endpoint),
        request->status, (int)(request->duration_ns / (request->is_unfinished ? NS_PER_S : 1)),
        request->is_unfinished ? 0 : (int)request->cpu_ns,
        request->is_unfinished ? 0 : (int)request->blocked_ns, (int)request->runnable_ns,
        request->is_unfinished ? " unfinished" : "", request->is_approximate ? " approximate" : "");
    for (size_t i = 0; i < MIN(request->events.count, 4) && !request->is_unfinished; i++) {
        const struct request_event *event = &request->events.items[i];
        buffer_append_text(&records, ", ");
        symbol_append_frame_name(&records, symbols, symbol_stack(symbols, event->stack)->frame,
                                 false);
        buffer_printf(&records, "@%d/%d", (int)event->end_ns, (int)event->ns);
    }
    buffer_append_text(&records, "\n");
    last = *request;
}

#define ASSERT_RECORDS(lines)                                                                      \
    (assert_string_equal(buffer_text(&records), lines), buffer_clear(&records))
#define OUTCOME(...)                                                                               \
    FAKE_SEND(((struct outcome_record){.type = RECORD_OUTCOME, .pid = 1, .tid = 1, __VA_ARGS__}))

static int start(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){.waits = true});
    requests_watch(fake.pipeline->requests, (struct request_sink){.take = describe},
                   fake.pipeline->symbols);
    fake_process(RECORD_PROCESS, 1, 11);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    fake_finish();
    buffer_free(&records);
    return 0;
}

static void totals_are_the_kernels_and_events_keep_their_places(void **state)
{
    (void)state;
    TICK(.time = 90, .path = "/a", .flags = SAMPLE_BEFORE_SCRIPT);
    TICK(.time = 100, .path = "/a", .flags = STARTS);
    TICK(.time = 130, .path = "/a", .function = "f");
    WAIT(.time = 140, .path = "/a", .function = "read", .thinning = 3);
    fake_event(RECORD_WAKE, 1, 190, 140);
    OUTCOME(.time = 300, .started = 100, .answered = 250, .status = 404, .off_cpu_ns = 80,
            .runnable_ns = 20);
    TICK(.time = 310, .path = "/a", .flags = SAMPLE_AFTER_SCRIPT);
    TICK(.time = 400, .path = "/b", .flags = STARTS);
    OUTCOME(.time = 405, .started = 400, .status = 200);
    requests_flush(fake.pipeline->requests, 500, true);
    ASSERT_RECORDS("GET /a 404 200=120+60+20, f@30/10, read@90/50\nGET /b 200 5=5+0+0\n");
    assert_true(last.are_calls_exact);
}

static void a_request_whose_end_is_lost_is_not_given_the_next_ones(void **state)
{
    (void)state;
    TICK(.time = 100, .path = "/a", .flags = STARTS);
    OUTCOME(.time = 300, .started = 200, .status = 500);
    TICK(.time = 400, .path = "/b", .flags = STARTS);
    ASSERT_RECORDS("GET /a 0 0=0+0+0 approximate\n");
    assert_false(last.are_calls_exact);
}

static void one_that_began_before_the_run_is_approximate(void **state)
{
    (void)state;
    TICK(.time = 100, .path = "/a", .function = "f");
    OUTCOME(.time = 300, .status = 200);
    ASSERT_RECORDS("GET /a 200 200=200+0+0 approximate, f@0/10\n");
    assert_false(last.are_calls_exact);
}

static void a_script_is_no_request(void **state)
{
    (void)state;
    TICK(.time = 100, .flags = STARTS);
    TICK(.time = 110, .function = "f");
    OUTCOME(.time = 300, .started = 100);
    ASSERT_RECORDS("");
}

static void a_child_does_not_repeat_its_parents_request(void **state)
{
    (void)state;
    fake_event(RECORD_FORK, 2, 150, 100);
    fake_process(RECORD_PROCESS, 2, 12);
    TICK(.pid = 2, .time = 160, .path = "/a", .function = "exec");
    fake_process(RECORD_EXIT, 2, 12);
    ASSERT_RECORDS("");

    /* With no probe, PHP's own time of the request tells such a child from a new worker. */
    int64_t now = clock_now_ns();
    double seconds = (double)clock_epoch_ns() / NS_PER_S;
    for (int pid = 2; pid <= 3; pid++) {
        fake_event(RECORD_FORK, pid, pid == 2 ? now + NS_PER_S : now - NS_PER_S, 0);
        fake_process(RECORD_PROCESS, pid, 20 + pid);
        TICK(.pid = pid, .time = now + NS_PER_S, .path = "/a", .function = "f",
             .request_time = seconds);
        fake_process(RECORD_EXIT, pid, 20 + pid);
        assert_int_equal(records.size > 0, pid == 3);
    }
}

static void one_that_hangs_comes_as_its_age_doubles_and_then_whole(void **state)
{
    (void)state;
    TICK(.time = 1, .path = "/a", .flags = STARTS);
    WAIT(.time = 2, .path = "/a", .function = "sleep");
    for (int64_t now = NS_PER_S + 1; now < 10 * NS_PER_S; now += NS_PER_S) {
        requests_confirm_wait(fake.pipeline->requests, 1,
                              &(struct thread){.pid = 1, .waiting_since = 2}, now);
        requests_flush(fake.pipeline->requests, now, false);
    }
    ASSERT_RECORDS("GET /a 0 2=0+0+0 unfinished\nGET /a 0 4=0+0+0 unfinished\n"
                   "GET /a 0 8=0+0+0 unfinished\n");
    struct request_record hanging = last;
    assert_false(hanging.are_calls_exact);
    OUTCOME(.time = 10 * NS_PER_S, .started = 1, .is_exit = true, .status = 9);
    assert_int_equal(last.start_epoch_ns, hanging.start_epoch_ns);
    assert_int_equal(last.events.count, 1);
    assert_true(last.failure == FAILURE_KILLED && last.signal == 9 && !last.is_unfinished);
    assert_int_equal(last.last_stack, hanging.last_stack);
}

static void one_whose_probes_were_removed_neither_hangs_nor_is_killed(void **state)
{
    (void)state;
    TICK(.time = 100, .path = "/a", .flags = STARTS);
    fake.tracker.runtimes.probes.has_lost_marks = true;
    pipeline_review_probes(fake.pipeline, 200);
    OUTCOME(.time = 300, .started = 100, .is_exit = true);
    requests_flush(fake.pipeline->requests, 3 * NS_PER_S, false);
    ASSERT_RECORDS("GET /a 0 0=0+0+0 approximate\n");
    assert_int_equal(last.failure, FAILURE_NONE);
}

static void past_the_limit_events_are_counted(void **state)
{
    (void)state;
    TICK(.time = 1, .path = "/a", .flags = STARTS);
    for (int i = 0; i < MAX_REQUEST_EVENTS + 3; i++)
        TICK(.time = 2 + i, .flags = SAMPLE_BEFORE_SCRIPT);
    OUTCOME(.time = NS_PER_S, .started = 1, .dropped = 4, .has_lost_calls = true);
    assert_int_equal(last.events.count, MAX_REQUEST_EVENTS);
    assert_int_equal(last.dropped_events, 7);
    assert_false(last.are_calls_exact);
}

static void samples_that_the_symbols_have_no_room_for_are_counted(void **state)
{
    (void)state;
    TICK(.time = 1, .path = "/a", .flags = STARTS);
    symbols_set_limit(fake.pipeline->symbols, 1);
    TICK(.time = 2, .path = "/a", .function = "f");
    OUTCOME(.time = 3, .started = 1);
    assert_int_equal(last.events.count, 0);
    assert_int_equal(last.dropped_events, 1);
}

static void calls_are_not_exact_while_a_new_php_waits_for_its_probes(void **state)
{
    (void)state;
    fake.tracker.runtimes.probes.sampler = &fake.sampler;
    fake_process(RECORD_STARTED, 1, 11);
    TICK(.time = 1, .path = "/a", .flags = STARTS);
    OUTCOME(.time = 2, .started = 1);
    assert_false(last.are_calls_exact);
    fake.tracker.runtimes.known.items[0].is_marked = true;
    tracker_apply_places(&fake.tracker, &fake.questions.items[fake.questions.count - 1]);
    TICK(.time = 3, .path = "/a", .flags = STARTS);
    OUTCOME(.time = 4, .started = 3);
    assert_true(last.are_calls_exact);
}

static void serve_with_header(enum fact fact, const char *text)
{
    static struct values_record values = {.type = RECORD_VALUES};
    struct value value = {.fact = fact, .type = VALUE_IS_TEXT, .size = strlen(text)};
    memcpy(values.values, &value, sizeof(value));
    memcpy((char *)values.values + sizeof(value), text, value.size);
    values.size = sizeof(value) + value.size;
    FAKE_SEND(values);
    TICK(.time = 1, .path = "/a", .flags = STARTS | SAMPLE_VALUES);
    OUTCOME(.time = 2, .started = 1);
}

static void only_a_valid_traceparent_gives_ids(void **state)
{
    (void)state;
    const char *valid[] = {"00-" TRACE "-" SPAN "-01", "00-" TRACE "-" SPAN "-00",
                           "01-" TRACE "-" SPAN "-01-more"};
    const char *invalid[] = {"",
                             "00-" TRACE,
                             "00-" TRACE "-" SPAN,
                             "ff-" TRACE "-" SPAN "-01",
                             "00-" TRACE "0-" SPAN "-01",
                             "00-" TRACE "-0000000000000000-01",
                             "00-00000000000000000000000000000000-" SPAN "-01"};
    for (size_t i = 0; i < COUNT_OF(valid); i++) {
        serve_with_header(FACT_TRACE_PARENT, valid[i]);
        assert_string_equal(last.trace_id, TRACE);
        assert_string_equal(last.span_id, SPAN);
    }
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        serve_with_header(FACT_TRACE_PARENT, invalid[i]);
        assert_string_equal(last.trace_id, "");
    }
}

static void a_request_id_is_clean_text_of_whole_characters(void **state)
{
    (void)state;
    serve_with_header(FACT_REQUEST_ID, "a\033[2J");
    assert_string_equal(last.request_id, "a\\x1b[2J");
    struct buffer text = {0};
    buffer_printf(&text, "%0*d\u20ac", MAX_REQUEST_ID_BYTES - 1, 0);
    serve_with_header(FACT_REQUEST_ID, text.data);
    assert_int_equal(strlen(last.request_id), MAX_REQUEST_ID_BYTES - 1);
    buffer_free(&text);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(totals_are_the_kernels_and_events_keep_their_places),
        TEST(a_request_whose_end_is_lost_is_not_given_the_next_ones),
        TEST(one_that_began_before_the_run_is_approximate),
        TEST(a_script_is_no_request),
        TEST(a_child_does_not_repeat_its_parents_request),
        TEST(one_that_hangs_comes_as_its_age_doubles_and_then_whole),
        TEST(one_whose_probes_were_removed_neither_hangs_nor_is_killed),
        TEST(past_the_limit_events_are_counted),
        TEST(samples_that_the_symbols_have_no_room_for_are_counted),
        TEST(calls_are_not_exact_while_a_new_php_waits_for_its_probes),
        TEST(only_a_valid_traceparent_gives_ids),
        TEST(a_request_id_is_clean_text_of_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
