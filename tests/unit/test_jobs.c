/* Jobs, from scripted stacks and values to their samples and records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "fake_kernel.h"

#define RULES                                                                                      \
    "version = 1\n"                                                                                \
    "[job]\nfunction = a\ntext = json($1, type)\ntext = $1\nid = $2\n"                             \
    "[request]\nfunction = b\ntext = $1\ntext = $1\nid = $2\n"                                     \
    "[command]\nfunction = c\ntext = $1\ntext = $1\nid = $2\n"                                     \
    "[idle]\nfunction = d\n"                                                                       \
    "[failure]\nfunction = e\n"

/* The numbers of those rules, and two frames with none. */
enum {
    JOB = 1,
    REQUEST,
    COMMAND,
    IDLE,
    FAILURE,
    FIBER,
    PLAIN
};

struct call {
    int rule;
    const char *text;       /* NULL: it cannot be read */
    uint64_t callers, id;   /* an id of 0 is none */
    uint64_t frame_address; /* 0: by its depth */
};

struct scene {
    int64_t time;
    struct call calls[4]; /* from the root, which is a script */
    unsigned flags;
    enum sample_root root;
    const char *path;
    uint32_t pid;
};

static struct rules rules;
static struct buffer records;
static struct request_record last;

static void describe(void *context, const struct request_record *request)
{
    (void)context;
    buffer_printf(&records, "%s %d=%d+%d%s%s\n", symbol_string(request->symbols, request->endpoint),
                  (int)request->duration_ns, (int)request->cpu_ns, (int)request->blocked_ns,
                  request->is_unfinished ? " unfinished" : "", request->failure ? " failed" : "");
    last = *request;
}

static void put(struct values_record *record, struct value value, const char *text)
{
    char *at = (char *)record->values + record->size;
    value.size = text ? strlen(text) : 0;
    memcpy(at, &value, sizeof(value));
    memcpy(at + sizeof(value), text ?: "", value.size);
    record->size += sizeof(value) + ((value.size + 7) & ~7U);
}

static void put_call(struct values_record *record, uint8_t number, const struct call *call)
{
    record->rules[number] = call->rule;
    put(record, (struct value){number, VALUE_IS_NUMBER, .number = call->frame_address}, NULL);
    put(record, (struct value){number, VALUE_IS_NUMBER, .number = call->callers}, NULL);
    for (int i = 0; i < 2; i++)
        put(record, (struct value){number, .type = call->text ? VALUE_IS_TEXT : VALUE_IS_UNKNOWN},
            call->text);
    put(record,
        (struct value){number, call->id ? VALUE_IS_NUMBER : VALUE_IS_EMPTY, .number = call->id},
        NULL);
}

static uint32_t define(struct function_record function)
{
    function.type = RECORD_FUNCTION;
    function.id = ++fake.last_id;
    FAKE_SEND(function);
    return function.id;
}

static void see(struct scene scene)
{
    static struct values_record values;
    static struct sample_record sample;
    uint32_t pid = scene.pid ?: 1;
    values = (struct values_record){.type = RECORD_VALUES};
    sample.header = (struct sample_header){.type = RECORD_SAMPLE,
                                           .flags = scene.flags | SAMPLE_VALUES,
                                           .root = scene.root,
                                           .pid = pid,
                                           .tid = pid,
                                           .serial = fake.processes[pid].serial,
                                           .time = scene.time,
                                           .method = fake_text(scene.path ? "GET" : NULL),
                                           .path = fake_text(scene.path)};
    uint8_t number = 0;
    for (size_t depth = COUNT_OF(scene.calls); depth--;) {
        struct call *call = &scene.calls[depth];
        if (!call->rule)
            continue;
        call->frame_address = call->frame_address ?: 0x1000 * (depth + 1);
        if (call->rule < FIBER)
            put_call(&values, ++number, call);
        uint32_t class = fake_text(call->rule == FIBER ? "Fiber" : NULL);
        sample.frames[sample.header.frame_count++] = (struct frame){
            define((struct function_record){.name = fake_text("f"), .class_name = class}),
            call->rule < FIBER ? (uint32_t)number << CALL_SHIFT_IN_LINE : 0};
    }
    sample.frames[sample.header.frame_count++] =
        (struct frame){.function = define((struct function_record){.file = fake_text("w.php")})};
    FAKE_SEND(values);
    FAKE_SEND(sample);
}

#define SEE(at, ...) see((struct scene){.time = at, __VA_ARGS__})
#define IN(...) .calls = {__VA_ARGS__}
#define ASSERT_RECORDS(lines)                                                                      \
    (assert_string_equal(buffer_text(&records), lines), buffer_clear(&records))
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static void start_with(struct pipeline_options options)
{
    assert_int_equal(rules_parse(&rules, "", RULES, strlen(RULES), NULL), 0);
    options.waits = true;
    options.jobs = &rules;
    fake_start(options);
    requests_watch(fake.pipeline->requests, (struct request_sink){.take = describe},
                   fake.pipeline->symbols);
    fake_process(RECORD_PROCESS, 1, 11);
}

static int start(void **state)
{
    (void)state;
    start_with((struct pipeline_options){.jobs_split_requests = true});
    return 0;
}

static int finish(void **state)
{
    (void)state;
    fake_finish();
    buffer_free(&records);
    rules_free(&rules);
    rules = (struct rules){0};
    return 0;
}

static void any_change_in_name_id_or_callers_is_the_next_job(void **state)
{
    (void)state;
    SEE(100, IN({JOB, "A", 1, 1}));
    SEE(110, IN({JOB, "A", 1, 1}, {PLAIN}));
    SEE(120, IN({JOB, "A", 2, 1}));
    SEE(130, IN({JOB, "A", 2, 2}));
    SEE(140, IN({JOB, "{\"x\":\"\\\"type\\\":1\",\"type\": \"App\\\\B\",\"cut", 2, 2}));
    SEE(150, IN({PLAIN}));
    SEE(160, IN({JOB, "A", 2, 2}));
    requests_flush(fake.pipeline->requests, 165, true);
    ASSERT_RECORDS("job A 10=10+0\njob A 0=0+0\njob A 0=0+0\njob App\\B 0=0+0\n"
                   "job A 0=0+0 unfinished\n");
    assert_true(last.is_approximate);
}

static void a_wait_is_its_jobs_and_one_between_jobs_is_left_out(void **state)
{
    (void)state;
    SEE(100, IN({IDLE}, {JOB, "A"}), .flags = SAMPLE_WAIT);
    fake_event(RECORD_WAKE, 1, 150, 100);
    SEE(160, IN({IDLE}), .flags = SAMPLE_WAIT);
    fake_event(RECORD_WAKE, 1, 900, 160);
    SEE(910, IN({IDLE}));
    ASSERT_RECORDS("job A 50=0+50\n");
    ASSERT_DELIVERED("#2 job A w.php f f [waiting] 50\n#1 - w.php f 10\n");
}

static void a_sample_that_cannot_be_read_joins_no_job_and_ends_none(void **state)
{
    (void)state;
    SEE(100, IN({JOB, "A"}));
    SEE(110, IN({JOB, NULL}));
    SEE(120, IN({PLAIN}), .root = ROOT_UNREADABLE);
    SEE(130, IN({JOB, "A"}));
    SEE(140, IN({PLAIN}));
    ASSERT_RECORDS("job A 30=20+10\n");
    assert_non_null(strstr(buffer_text(&fake.delivered), "\n#3 job w.php f 10\n"));
    assert_int_equal(fake.pipeline->tally.jobs.without_name, 1);
}

static void a_job_in_a_fiber_lasts_until_its_frame_is_reused_or_a_minute_passes(void **state)
{
    (void)state;
    SEE(100, IN({FIBER}, {REQUEST, "GET /a/7?x=1&y", 0, 1, 0x100}));
    SEE(110, IN({FIBER}, {REQUEST, "GET /b", 0, 2, 0x200}));
    SEE(120, IN({PLAIN}));
    SEE(200, IN({FIBER}, {REQUEST, "GET /a/7?x=1&y", 0, 1, 0x100}));
    ASSERT_RECORDS("");
    SEE(210, IN({FIBER}, {REQUEST, "GET /a/7?x=1&y", 0, 3, 0x100}));
    ASSERT_RECORDS("GET /a/{id} 100=20+80\n");
    SEE(220, IN({PLAIN}));
    assert_false(requests_have_hanging(fake.pipeline->requests, 60 * NS_PER_S));
    assert_true(requests_have_hanging(fake.pipeline->requests, 61 * NS_PER_S));
    requests_flush(fake.pipeline->requests, 61 * NS_PER_S, false);
    ASSERT_RECORDS("GET /b 0=0+0\nGET /a/{id} 0=0+0\n");
}

static void suspended_jobs_are_bounded(void **state)
{
    (void)state;
    for (uint64_t i = 1; i <= 16385; i++)
        SEE(100, IN({FIBER}, {JOB, i == 1 ? "first" : "A", 0, i, 16 * i}));
    ASSERT_RECORDS("job first 0=0+0\n");
}

static void a_command_is_a_request_until_it_turns_out_to_be_a_worker(void **state)
{
    (void)state;
    SEE(100, IN({COMMAND, "outer"}, {COMMAND, "inner"}));
    SEE(110, IN({COMMAND, "outer"}));
    SEE(120, IN({PLAIN}));
    SEE(200, IN({COMMAND, "work"}));
    SEE(210, IN({COMMAND, "work"}, {JOB, "A"}, {COMMAND, "inner"}));
    SEE(220, IN({COMMAND, "work"}));
    requests_flush(fake.pipeline->requests, 230, true);
    ASSERT_RECORDS("command outer 10=10+0\njob A 0=0+0\n");
}

static void a_servers_own_request_yields_only_to_a_job(void **state)
{
    (void)state;
    SEE(100, IN({REQUEST, "GET /other"}, {COMMAND, "c"}, {IDLE}), .path = "/a");
    SEE(110, IN({JOB, "A"}), .path = "/a");
    ASSERT_DELIVERED("#1 GET /a w.php f f f 10\n#2 job A w.php f 10\n");
}

static void unless_asked_a_servers_request_keeps_its_jobs(void **state)
{
    (void)state;
    start_with((struct pipeline_options){.requests.endpoints.filter = "GET /a"});
    SEE(100, IN({JOB, "A"}), .path = "/a");
    SEE(110, IN({JOB, NULL}, {FAILURE}), .path = "/a");
    ASSERT_DELIVERED("#1 GET /a w.php f 10\n#1 GET /a w.php f f 10\n");
    assert_int_equal(fake.pipeline->tally.jobs.without_name, 0);
}

static void a_failure_is_that_of_the_job_around_it(void **state)
{
    (void)state;
    SEE(100, IN({JOB, "outer"}, {JOB, "inner"}, {FAILURE}));
    SEE(110, IN({FAILURE}, {JOB, "next"}));
    SEE(120, IN({FAILURE}));
    ASSERT_RECORDS("job inner 0=0+0 failed\njob next 0=0+0\n");
}

static void a_child_that_has_its_parents_frames_runs_no_job(void **state)
{
    (void)state;
    SEE(100, IN({JOB, "A"}));
    fake_process(RECORD_PROCESS, 2, 12);
    fake_event(RECORD_FORK, 2, 105, 0);
    SEE(110, IN({JOB, "A"}), .pid = 2);
    fake_process(RECORD_EXIT, 2, 12);
    ASSERT_RECORDS("");
    fake_process(RECORD_EXIT, 1, 11);
    ASSERT_RECORDS("job A 0=0+0\n");
}

static void only_a_slow_job_passes_and_what_is_held_survives_a_move(void **state)
{
    (void)state;
    start_with((struct pipeline_options){.requests.slower_than_ns = 20});
    for (uint64_t i = 0; i < 4; i++)
        SEE(100 + 10 * i, IN({JOB, "quick", i}));
    SEE(200, IN({JOB, "slow"}));
    fake.pipeline->options.max_symbol_bytes = 8;
    pipeline_renew_symbols(fake.pipeline);
    symbols_set_limit(fake.pipeline->symbols, SIZE_MAX);
    SEE(220, IN({JOB, "slow"}));
    ASSERT_DELIVERED("#6 job slow w.php f 10\n#6 job slow w.php f 10\n");
    assert_int_equal(FAKE_COUNT(FILTERED), 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_change_in_name_id_or_callers_is_the_next_job),
        TEST(a_wait_is_its_jobs_and_one_between_jobs_is_left_out),
        TEST(a_sample_that_cannot_be_read_joins_no_job_and_ends_none),
        TEST(a_job_in_a_fiber_lasts_until_its_frame_is_reused_or_a_minute_passes),
        TEST(suspended_jobs_are_bounded),
        TEST(a_command_is_a_request_until_it_turns_out_to_be_a_worker),
        TEST(a_servers_own_request_yields_only_to_a_job),
        cmocka_unit_test_teardown(unless_asked_a_servers_request_keeps_its_jobs, finish),
        TEST(a_failure_is_that_of_the_job_around_it),
        TEST(a_child_that_has_its_parents_frames_runs_no_job),
        cmocka_unit_test_teardown(only_a_slow_job_passes_and_what_is_held_survives_a_move, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
