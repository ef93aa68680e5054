#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/caller.h"
#include "input/input.h"
#include "output/calls_table.h"
#include "output/trace.h"
#include "profile_sketch.h"
#include "symbol/frames.h"

#define SOME_TIME_NS INT64_C(1700000000000000000)

static void assert_caller(struct profile *profile, const char *frames, const char *expected)
{
    uint32_t stack = sketch_stack(profile, frames);
    uint32_t frame = application_frame(profile->symbols, stack);
    uint32_t *stacks = application_stacks(profile->symbols);
    assert_int_equal(symbol_stack(profile->symbols, stacks[stack])->frame, frame);
    struct buffer place = {0};
    calls_append_place(&place, profile->symbols, frame);
    assert_string_equal(place.data, expected);
    buffer_free(&place);
    free(stacks);
}

static void the_applications_frame_is_the_first_outside_the_layers(void **state)
{
    assert_caller(*state, "main@/a.php@1|f@/a.php@2|PDO::query|[sql]", "/a.php:2");
    assert_caller(*state,
                  "f@/a.php@3|g@/app/vendor/x/g.php@1|h@/usr/share/php/h.php@1|curl_exec|[http]",
                  "/a.php:3");
    assert_caller(*state, "f@/app/myvendor/a.php@4|exec|[exec ls]", "/app/myvendor/a.php:4");
    assert_caller(*state,
                  "get_option@/wp-includes/option.php@5|wpdb::query@/x.php@1|mysqli_query|[sql]",
                  "/wp-includes/option.php:5");
    assert_caller(*state, "f@/a.php@6|g@/w/includes/libs/rdbms/D.php@1|mysqli::query|[sql]",
                  "/a.php:6");
    assert_caller(*state, "f@/a.php@7|g@/core/lib/Drupal/Core/Database/C.php@1|PDO::exec|[sql]",
                  "/a.php:7");
    assert_caller(
        *state,
        "f@/a.php@8|MediaWiki\\HookContainer\\HookRunner::onX@/r.php@1|run@/c.php@1|[hook X]",
        "/a.php:8");
    assert_caller(*state, "f@/a.php@9|g@/a.php@10", "/a.php:10");
    assert_caller(*state, "f|wpdb::query|mysqli_query|[sql]", "f");
}

static void with_no_such_frame_it_is_the_nearest_php_frame(void **state)
{
    assert_caller(*state, "f@/vendor/f.php@1|g@/vendor/g.php@2|PDO::query|[sql]",
                  "/vendor/g.php:2");
    assert_caller(*state, "PDO::query|[sql]", "-");
    assert_caller(*state, "[sql]", "-");
    assert_int_equal(application_frame(((struct profile *)*state)->symbols, 0), 0);
}

static void call(struct profile *profile, const char *frames, int times)
{
    for (int i = 0; i < times; i++)
        profile_add_sample(
            profile, &(struct sample){.stack = sketch_stack(profile, frames), .is_call = true});
}

/* Each row as "marker calls periods line". */
static void assert_rows(const struct profile *profile, const char *expected)
{
    call_rows rows = calls_by_marker(profile);
    struct buffer text = {0};
    ARRAY_FOR_EACH (row, rows) {
        buffer_printf(&text, "%s %d %d ", row->marker.kind - 1, (int)row->calls,
                      (int)(row->total_ns / SKETCH_PERIOD_NS));
        calls_append_place(&text, profile->symbols, row->frame);
        buffer_append_text(&text, "\n");
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    ARRAY_FREE(rows);
}

static void a_marker_counts_once_in_a_stack_and_a_call_only_for_its_own(void **state)
{
    const char *twice =
        "f@/a.php@1|send@/vendor/g.php@1|[http GET a]|h@/vendor/h.php@1|curl_exec|[http GET a]";
    call(*state, twice, 2);
    sketch_in(*state, THREAD_BLOCKED, twice, 3);
    sketch(*state, "f@/a.php@1|send@/vendor/g.php@1|[http GET a]", 1);
    call(*state, "f@/a.php@2|do_action|[hook init]|g@/b.php@3|query|[sql]", 7);
    sketch(*state, "f@/a.php@2|do_action|[hook init]|g@/b.php@3|query|[sql]", 2);
    sketch(*state, "f@/a.php@2|do_action|[hook init]|g@/b.php@4|[gc]", 4);
    call(*state, "f@/a.php@5|do_action|[hook quick]|g@/b.php@6|flock|[lock]", 1);
    assert_rows(*state, "[hook init] 0 6 /a.php:2\n[http GET a] 2 4 /a.php:1\n[sql] 7 2 /b.php:3\n"
                        "[lock] 1 0 /b.php:6\n");
}

static void the_line_goes_by_calls_and_without_counts_by_time(void **state)
{
    struct profile *profile = *state;
    call(profile, "f@/a.php@1|query|[sql]", 3);
    sketch(profile, "f@/a.php@1|query|[sql]", 9);
    call(profile, "x|f@/a.php@2|query|[sql]", 2);
    call(profile, "y|f@/a.php@2|query|[sql]", 2);
    assert_rows(profile, "[sql] 7 9 /a.php:2\n");
    profile->info.calls = CALLS_UNKNOWN;
    assert_rows(profile, "[sql] 0 9 /a.php:1\n");
}

static void a_trace_keeps_calls_and_how_far_they_hold(void **state)
{
    struct profile *profile = *state;
    struct sample sample = {.symbols = profile->symbols, .is_call = true};
    sample.stack =
        sketch_stack(profile, "f@/a.php@1|query|[sql SET weight_ns=? , frames=? (a/b:1)]");
    for (int json = 0; json < 2; json++) {
        for (enum call_counts stated = CALLS_NOT_ASKED; stated <= CALLS_UNKNOWN; stated++) {
            struct buffer text = {0};
            FILE *out = open_memstream(&text.data, &text.size);
            trace_write_header(out, json, &profile->info);
            trace_write_sample(out, json, &sample, NULL, SOME_TIME_NS);
            trace_write_sample(out, json, &sample, NULL, SOME_TIME_NS);
            trace_write_call_counts(out, json, stated, 2 * SOME_TIME_NS);
            fclose(out);
            assert_non_null(
                strstr(text.data, json ? "\"weight_ns\":0,\"calls\":1," : " weight_ns=0 calls=1 "));
            struct input input;
            struct error error;
            assert_int_equal(input_parse("trace", &text,
                                         &(struct input_options){.max_size = 1 << 20}, &input,
                                         &error),
                             0);
            assert_int_equal(input.profile->total_calls, 2);
            assert_int_equal(input.profile->info.duration_ns, 0);
            assert_int_equal(input.profile->info.calls, stated ?: CALLS_AT_LEAST);
            if (stated != CALLS_UNKNOWN)
                assert_rows(input.profile,
                            "[sql SET weight_ns=? , frames=? (a/b:1)] 2 0 /a.php:1\n");
            profile_free(input.profile);
            buffer_free(&text);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(the_applications_frame_is_the_first_outside_the_layers),
        SKETCH_TEST(with_no_such_frame_it_is_the_nearest_php_frame),
        SKETCH_TEST(a_marker_counts_once_in_a_stack_and_a_call_only_for_its_own),
        SKETCH_TEST(the_line_goes_by_calls_and_without_counts_by_time),
        SKETCH_TEST(a_trace_keeps_calls_and_how_far_they_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
