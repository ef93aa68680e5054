/* Which process a record belongs to, on scripted records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_kernel.h"

static void a_reused_pid_is_a_new_process(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){0});
    fake_process(RECORD_PROCESS, 1, 11);
    TICK(.time = 1, .function = "old");
    fake_process(RECORD_PROCESS, 1, 12);
    TICK(.time = 2, .function = "late", .serial = 11);
    fake_process(RECORD_EXIT, 1, 11);
    TICK(.time = 3, .function = "new");
    ASSERT_DELIVERED("#1 - old 10\n#2 - new 10\n");
    assert_int_equal(FAKE_COUNT(LOST_REFUSED), 1);
    assert_int_equal(fake.tracker.sampled.total, 2);
    fake_finish();
}

static void a_process_whose_exit_was_lost_is_let_go(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){0});
    fake_process(RECORD_PROCESS, 1, 11);
    fake_process(RECORD_PROCESS, 2, 12);
    fake.processes[1].serial = 0;
    tracker_end_missing(&fake.tracker);
    assert_null(sampled_find(&fake.tracker.sampled, 1));
    assert_non_null(sampled_find(&fake.tracker.sampled, 2));
    fake_finish();
}

static void answer(uint32_t serial, int result)
{
    struct examination examination = fake.questions.items[0];
    examination.serial = serial;
    examination.result = result;
    examination.php.runtime = &fake.php;
    examination.reason = xstrdup("no layout");
    ARRAY_PUSH(fake.answers, examination);
    tracker_take_answers(&fake.tracker);
}

static void an_answer_counts_only_for_the_process_that_was_asked_about(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){0});
    fake.processes[3] = (struct process){.serial = 31, .unknown_ticks = 4};
    fake_process(RECORD_EXAMINE, 3, 31);
    assert_int_equal(fake.questions.count, 1);
    assert_int_equal(fake.questions.items[0].pid, 3);
    answer(30, 0);
    assert_int_equal(fake.processes[3].engine, 0);
    answer(31, 0);
    assert_int_equal(fake.processes[3].engine, FAKE_ENGINE);
    assert_int_equal(fake.tracker.not_ready, 4);
    answer(31, -ENOTSUP);
    assert_int_equal(fake.processes[3].engine, ENGINE_REFUSED);
    assert_string_equal(fake.tracker.runtimes.refusals.items[0], "no layout");
    fake_finish();
}

static void a_half_started_opcache_is_looked_for_again(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){0});
    fake.processes[3] = (struct process){.serial = 31};
    fake_process(RECORD_EXAMINE, 3, 31);
    fake.questions.items[0].php.has_jit = true;
    answer(31, 0);
    assert_false(fake.processes[3].flags & PROCESS_PROBED);
    fake.questions.items[0].php.opcache.end = 1;
    answer(31, 0);
    assert_true(fake.processes[3].flags & PROCESS_PROBED);
    fake_finish();
}

static void an_unknown_or_short_record_is_counted_and_nothing_else(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){0});
    struct process_record record = {.type = 999, .pid = 1, .serial = 11, .engine = FAKE_ENGINE};
    FAKE_SEND(record);
    record.type = RECORD_PROCESS;
    sampler_emit(&fake.sampler, &record, sizeof(record) - 1);
    struct sample_header header = {.type = RECORD_SAMPLE, .frame_count = 1};
    FAKE_SEND(header);
    assert_int_equal(FAKE_COUNT(UNKNOWN_RECORDS), 3);
    assert_int_equal(fake.tracker.sampled.total + fake.questions.count, 0);
    fake_finish();
}

static void a_program_that_fills_its_share_keeps_its_known_stacks_and_harms_no_other(void **state)
{
    (void)state;
    fake_start((struct pipeline_options){.max_symbol_bytes = 1 << 20});
    fake_process(RECORD_PROCESS, 1, 11);
    fake_process(RECORD_PROCESS, 2, 12);
    TICK(.function = "known");
    symbols_charge(fake.pipeline->symbols, 1, 600000);
    TICK(.function = "fresh");
    TICK(.function = "known");
    TICK(.function = "fresh", .pid = 2);
    ASSERT_DELIVERED("#1 - known 10\n#1 - known 10\n#2 - fresh 10\n");
    assert_int_equal(FAKE_COUNT(LOST_PROFILE_FULL), 1);
    fake_finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_pid_is_a_new_process),
        cmocka_unit_test(a_process_whose_exit_was_lost_is_let_go),
        cmocka_unit_test(an_answer_counts_only_for_the_process_that_was_asked_about),
        cmocka_unit_test(a_half_started_opcache_is_looked_for_again),
        cmocka_unit_test(an_unknown_or_short_record_is_counted_and_nothing_else),
        cmocka_unit_test(a_program_that_fills_its_share_keeps_its_known_stacks_and_harms_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
