#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "profile/times.h"
#include "profile_sketch.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

static void test_ids_are_dense_and_strings_never_move(void **state)
{
    struct profile *profile = *state;
    assert_int_equal(symbol_intern_text(profile->symbols, ""), 0);
    const char *first =
        symbol_string(profile->symbols, symbol_intern_text(profile->symbols, "name1"));
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t id = 1; id < 50000; id++) {
            char name[16];
            snprintf(name, sizeof(name), "name%u", id);
            assert_int_equal(symbol_intern_text(profile->symbols, name), id);
        }
    }
    assert_ptr_equal(symbol_string(profile->symbols, 1), first);
    assert_int_equal(symbol_sizes(profile->symbols).strings, 50000);
}

static void test_strings_become_clean_text(void **state)
{
    uint32_t id = symbol_intern_bytes(((struct profile *)*state)->symbols, "a\0\n\xff\xc3\xa9", 6);
    assert_string_equal(symbol_string(((struct profile *)*state)->symbols, id),
                        "a\\x00\\x0a\\xff\xc3\xa9");
}

static void test_label_sets_ignore_order_and_empty_values(void **state)
{
    struct profile *profile = *state;
    uint32_t pid = symbol_intern_text(profile->symbols, "pid"),
             pool = symbol_intern_text(profile->symbols, "pool");
    uint32_t value = symbol_intern_text(profile->symbols, "7");
    struct symbol_label labels[] = {{pool, value}, {pid, value}, {pool, value}, {value, 0}};
    uint32_t set = symbol_intern_labels(profile->symbols, labels, 2);
    assert_int_equal(symbol_intern_labels(profile->symbols, labels + 1, 3), set);
    assert_int_equal(symbol_intern_labels(profile->symbols, labels + 3, 1), 0);
    assert_string_equal(symbol_label_value(profile->symbols, set, "pid"), "7");
    assert_null(symbol_label_value(profile->symbols, set, "endpoint"));
    for (enum label label = 0; label < LABEL_COUNT; label++)
        assert_int_equal(label_by_key(label_key(label)), label);
}

static void test_entries_add_up_and_never_overflow(void **state)
{
    struct profile *profile = *state;
    sketch(profile, "a|b", 1);
    sketch(profile, "a|b", 2);
    sketch(profile, "a|c", 0);
    size_t count;
    assert_int_equal(profile_entries(profile, &count)->value, 3 * SKETCH_PERIOD_NS);
    assert_int_equal(count, 1);
    sketch_add(profile, 0, 0, INT64_MAX);
    sketch_add(profile, 0, 0, INT64_MAX);
    profile_entries(profile, &count);
    assert_int_equal(count, 2);
    assert_int_equal(profile_total(profile), INT64_MAX);
    assert_int_equal(profile_count(profile, INT64_MAX), 922337203685);
}

static void assert_name(struct profile *profile, const char *frame, bool lines, const char *name)
{
    struct buffer text = {0};
    uint32_t id = symbol_stack(profile->symbols, sketch_stack(profile, frame))->frame;
    symbol_append_frame_name(&text, profile->symbols, id, lines);
    assert_string_equal(buffer_text(&text), name);
    buffer_free(&text);
}

static void test_frame_names(void **state)
{
    assert_name(*state, "hot@/app/a.php@13", false, "hot");
    assert_name(*state, "hot@/app/a.php@13", true, "hot (/app/a.php:13)");
    assert_name(*state, "hot@/app/a.php", true, "hot (/app/a.php)");
    assert_name(*state, "usleep", true, "usleep");
}

static bool has_labels(const struct profile *profile, const struct profile_entry *entry,
                       void *labels)
{
    (void)profile;
    return entry->labels == *(uint32_t *)labels;
}

static void test_merge_copies_only_the_chosen_entries(void **state)
{
    struct profile *from = *state;
    sketch(from, "left|out", 9);
    uint32_t wanted = sketch_label(from, "pid", "1");
    sketch_add(from, sketch_stack(from, "main|hot@a.php@3"), wanted, 5);

    struct profile *into = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
    uint32_t stack = sketch_stack(into, "main|hot@a.php@3");
    sketch_add(into, stack, sketch_label(into, "pid", "1"), 2);
    profile_merge(into, from, &(struct profile_filter){.keeps = has_labels, .context = &wanted});
    size_t count;
    assert_int_equal(profile_entries(into, &count)->value, 7);
    assert_int_equal(count, 1);
    assert_int_equal(symbol_sizes(into->symbols).stacks, 3);
    profile_free(into);
}

static void test_waiting_is_self_time_of_the_waiter(void **state)
{
    sketch_in(*state, THREAD_BLOCKED, "main|usleep", 5);
    sketch(*state, "main|usleep", 1);
    time_rows rows = profile_times(*state, TIME_BY_FUNCTION, NULL);
    assert_int_equal(rows.count, 2);
    assert_int_equal(rows.items[0].self_ns, 6 * SKETCH_PERIOD_NS);
    assert_int_equal(rows.items[0].self_by_state[THREAD_BLOCKED], 5 * SKETCH_PERIOD_NS);
    assert_int_equal(rows.items[1].self_ns, 0);
    ARRAY_FREE(rows);
}

static void test_the_jits_code_is_self_time_of_its_function(void **state)
{
    sketch(*state, "hot@a@11|[jit trace start]|[jit]", 8);
    sketch(*state, "hot@a|[jit side trace from line 11]|[jit]", 4);
    sketch(*state, "hot@a|[jit]", 2);
    sketch(*state, "[jit]", 1);
    time_rows rows = profile_times(*state, TIME_BY_FUNCTION, NULL);
    assert_int_equal(rows.items[0].self_ns, 14 * SKETCH_PERIOD_NS);
    assert_int_equal(rows.items[1].self_ns, SKETCH_PERIOD_NS);
    assert_int_equal(rows.items[1].total_ns, 15 * SKETCH_PERIOD_NS);
    ARRAY_FREE(rows);
    rows = profile_times(*state, TIME_BY_LINE, NULL);
    assert_int_equal(rows.items[0].self_ns, 8 * SKETCH_PERIOD_NS);
    assert_int_equal(rows.items[1].self_ns, 6 * SKETCH_PERIOD_NS);
    ARRAY_FREE(rows);
}

static bool same_group(const struct profile *profile, enum time_grouping grouping, uint32_t a,
                       uint32_t b)
{
    bool same_name = symbol_frame_function(profile->symbols, a)->name ==
                     symbol_frame_function(profile->symbols, b)->name;
    bool same_line =
        symbol_frame(profile->symbols, a)->line == symbol_frame(profile->symbols, b)->line;
    return (same_name || grouping == TIME_BY_FILE_LINE) &&
           (same_line || grouping == TIME_BY_FUNCTION);
}

/* The definition: look at every frame of every stack. */
static struct time_row add_up_slowly(const struct profile *profile, enum time_grouping grouping,
                                     uint32_t group)
{
    struct time_row row = {0};
    frame_list frames = {0};
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    for (size_t i = 0; i < count; i++) {
        bool anywhere = false;
        symbol_stack_frames(profile->symbols, entries[i].stack, &frames);
        ARRAY_FOR_EACH (frame, frames)
            anywhere |= same_group(profile, grouping, *frame, group);
        row.self_ns += same_group(profile, grouping, frames.items[frames.count - 1], group)
                           ? entries[i].value
                           : 0;
        row.total_ns += anywhere ? entries[i].value : 0;
    }
    ARRAY_FREE(frames);
    return row;
}

static void test_times_of_random_recursive_stacks(void **state)
{
    struct profile *profile = *state;
    unsigned seed = 1;
    for (int i = 0; i < 500; i++) {
        uint32_t stack = 0;
        for (int depth = rand_r(&seed) % 12; depth >= 0; depth--) {
            char text[32];
            int name = rand_r(&seed) % 4;
            snprintf(text, sizeof(text), "f%d@a.php@%d", name, 1 + rand_r(&seed) % 3);
            stack = symbol_intern_stack(profile->symbols, stack, sketch_frame(profile, text));
        }
        sketch_add(profile, stack, 0, 1 + i);
    }
    const size_t groups[] = {[TIME_BY_FUNCTION] = 4, [TIME_BY_LINE] = 12, [TIME_BY_FILE_LINE] = 3};
    for (enum time_grouping grouping = 0; grouping < COUNT_OF(groups); grouping++) {
        time_rows rows = profile_times(profile, grouping, NULL);
        assert_int_equal(rows.count, groups[grouping]);
        ARRAY_FOR_EACH (row, rows) {
            struct time_row expected = add_up_slowly(profile, grouping, row->frame);
            assert_int_equal(row->self_ns, expected.self_ns);
            assert_int_equal(row->total_ns, expected.total_ns);
            assert_true(row == rows.items || row[-1].self_ns >= row->self_ns);
        }
        ARRAY_FREE(rows);
    }
}

static void test_depth_is_not_limited_by_our_own_stack(void **state)
{
    struct profile *profile = *state;
    uint32_t frame = symbol_intern_named_frame(profile->symbols, "again", FUNCTION_PHP), stack = 0;
    for (int depth = 0; depth < 500000; depth++)
        stack = symbol_intern_stack(profile->symbols, stack, frame);
    sketch_add(profile, stack, 0, 4);
    struct profile *copy = profile_new_like(profile);
    profile_merge(copy, profile, NULL);
    assert_int_equal(symbol_sizes(copy->symbols).stacks, 500001);
    time_rows rows = profile_times(copy, TIME_BY_FUNCTION, NULL);
    assert_int_equal(rows.items[0].total_ns, 4);
    ARRAY_FREE(rows);
    profile_free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(test_ids_are_dense_and_strings_never_move),
        SKETCH_TEST(test_strings_become_clean_text),
        SKETCH_TEST(test_label_sets_ignore_order_and_empty_values),
        SKETCH_TEST(test_entries_add_up_and_never_overflow),
        SKETCH_TEST(test_frame_names),
        SKETCH_TEST(test_merge_copies_only_the_chosen_entries),
        SKETCH_TEST(test_waiting_is_self_time_of_the_waiter),
        SKETCH_TEST(test_the_jits_code_is_self_time_of_its_function),
        SKETCH_TEST(test_times_of_random_recursive_stacks),
        SKETCH_TEST(test_depth_is_not_limited_by_our_own_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
