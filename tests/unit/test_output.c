#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/comparison.h"
#include "base/array.h"
#include "output/flame.h"
#include "profile_sketch.h"

/* In the named format, or with NULL as the table of top functions. */
static char *written(const struct profile *profile, const char *format,
                     struct output_options options)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (format)
        output_format_by_name(format)->write(out, profile, &options);
    else
        output_top_functions(out, profile, &options, 2);
    fclose(out);
    return text;
}

static void assert_written(const struct profile *profile, const char *format,
                           struct output_options options, const char *expected)
{
    char *text = written(profile, format, options);
    assert_string_equal(text, expected);
    free(text);
}

static const struct output_options plain = {0};

static void test_folded_is_merged_and_sorted(void **state)
{
    sketch(*state, "main|zed", 1);
    sketch(*state, "main|hot@a.php@14", 2);
    sketch(*state, "main", 4);
    sketch(*state, "main|hot@a.php@13", 3);
    sketch_add(*state, 0, 0, SKETCH_PERIOD_NS);
    assert_written(*state, "folded", plain, "[unknown] 1\nmain 4\nmain;hot 5\nmain;zed 1\n");
    assert_written(*state, "folded", (struct output_options){.lines = true},
                   "[unknown] 1\nmain 4\nmain;hot (a.php:13) 3\nmain;hot (a.php:14) 2\n"
                   "main;zed 1\n");
}

static void test_folded_keeps_names_whole_and_distinct(void **state)
{
    const char *names[] = {" lead", "Shop\\xml", "a;b", "a\\x3bb", "page 12", "two words"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sketch(*state, names[i], 1);
    assert_written(*state, "folded", plain,
                   "\\x20lead 1\nShop\\xml 1\na\\x3bb 1\na\\x5cx3bb 1\npage\\x2012 1\n"
                   "two words 1\n");
}

static void test_labels_become_root_frames(void **state)
{
    struct profile *profile = *state;
    uint32_t stack = sketch_stack(profile, "main|hot");
    sketch_add(profile, stack, sketch_label(profile, "endpoint", "GET /{id}"), SKETCH_PERIOD_NS);
    sketch_add(profile, stack, sketch_label(profile, "pid", "7"), 2 * SKETCH_PERIOD_NS);
    assert_written(profile, "folded", plain, "main;hot 3\n");
    assert_written(profile, "folded",
                   (struct output_options){.by = {"endpoint", "pid"}, .by_count = 2},
                   "[endpoint GET /{id}];[no pid];main;hot 1\n[no endpoint];[pid 7];main;hot 2\n");
}

static void test_times_shorter_than_a_period_keep_their_sum(void **state)
{
    for (int i = 0; i < 2000; i++) {
        char stack[32];
        snprintf(stack, sizeof(stack), "%c|f%d", i % 2 ? 'a' : 'b', i);
        sketch_add(*state, sketch_stack(*state, stack), 0, SKETCH_PERIOD_NS / 10 * (i % 2 ? 1 : 7));
    }
    char *text = written(*state, "folded", plain);
    long counts[2] = {0};
    for (char *line = text; *line; line++) {
        long *count = &counts[*line == 'b'];
        *count += strtol(line + strcspn(line, " "), &line, 10);
    }
    assert_int_equal(counts[0], 100);
    assert_int_equal(counts[1], 700);
    free(text);
}

static void test_top_functions(void **state)
{
    assert_written(*state, NULL, plain, "");
    sketch(*state, "main|fib|fib", 3);
    sketch(*state, "main", 1);
    assert_written(*state, NULL, plain,
                   "  self      time   total      time  function\n"
                   " 75.0%   30.0 ms   75.0%   30.0 ms  fib\n"
                   " 25.0%   10.0 ms  100.0%   40.0 ms  main\n");
    sketch_in(*state, THREAD_BLOCKED, "main|usleep", 6);
    ((struct profile *)*state)->info.column = SAMPLES_COLUMN;
    assert_written(*state, NULL, plain,
                   "  self   samples   total   samples    waiting  function\n"
                   " 60.0%         6   60.0%         6          6  usleep\n"
                   " 30.0%         3   30.0%         3          -  fib\n");
}

static void test_short_names(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"Shop\\Cart\\Item::price", "Item::price"},
        {"Shop\\hot (/app/src/a.php:13)", "hot (a.php:13)"},
        {"{closure:/app/a.php:57}", "{closure:a.php:57}"},
        {"/app/index.php", "index.php"},
        {"bad\\xffname", "bad\\xffname"},
        {"[endpoint GET /a:/b/c]", "[endpoint GET /a:/b/c]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        flame_append_short_name(&text, &(struct call_name){.text = cases[i][0]});
        assert_string_equal(buffer_text(&text), cases[i][1]);
        buffer_free(&text);
    }
}

static void test_a_name_in_two_files_claims_neither(void **state)
{
    sketch(*state, "render@a.php", 1);
    sketch(*state, "render@b.php", 1);
    struct call_tree tree = call_tree_of(*state, &plain);
    assert_int_equal(tree.texts.count, 2);
    assert_string_equal(tree.names[1].file, "");
    call_tree_free(&tree);
}

static double scale_of(const struct profile *before, const struct profile *after)
{
    return comparison_of(before, after).scale;
}

static void test_diff_scales_by_length_or_else_by_total(void **state)
{
    struct profile *before = *state, *after = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
    sketch(before, "a", 2);
    sketch(after, "a", 6);
    before->info.duration_ns = 40;
    assert_float_equal(scale_of(before, after), 3, 1e-6);
    after->info.duration_ns = 10;
    assert_float_equal(scale_of(before, after), 0.25, 1e-6);
    before->info.whole_runs = 2;
    assert_float_equal(scale_of(before, after), 0.25, 1e-6);
    after->info.whole_runs = 1;
    assert_float_equal(scale_of(before, after), 0.5, 1e-6);
    profile_free(after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(test_folded_is_merged_and_sorted),
        SKETCH_TEST(test_folded_keeps_names_whole_and_distinct),
        SKETCH_TEST(test_labels_become_root_frames),
        SKETCH_TEST(test_times_shorter_than_a_period_keep_their_sum),
        SKETCH_TEST(test_top_functions),
        cmocka_unit_test(test_short_names),
        SKETCH_TEST(test_a_name_in_two_files_claims_neither),
        SKETCH_TEST(test_diff_scales_by_length_or_else_by_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
