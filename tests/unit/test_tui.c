#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "symbol/frames.h"
#include "tui/cells.h"
#include "tui/history.h"

/* Adds `ns` to a folded stack, whose frames may be "name:line". */
static void add(struct profile *profile, const char *folded, const char *endpoint, int64_t ns)
{
    char *copy = xstrdup(folded), *rest = copy;
    uint32_t stack = 0;
    enum thread_state state = THREAD_RUNNING;
    for (char *frame; (frame = strsep(&rest, ";"));) {
        char *name = strsep(&frame, ":");
        state = wait_frame_state(name);
        if (state != THREAD_RUNNING)
            break;
        struct symbol_function function = {
            .name = symbol_intern_text(profile->symbols, name),
            .file = frame ? symbol_intern_text(profile->symbols, "/x.php") : 0};
        struct symbol_frame interned = {.function =
                                            symbol_intern_function(profile->symbols, function),
                                        .line = frame ? strtoul(frame, NULL, 10) : 0};
        stack = symbol_intern_stack(profile->symbols, stack,
                                    symbol_intern_frame(profile->symbols, interned));
    }
    struct symbol_label label = {symbol_intern_text(profile->symbols, "endpoint"),
                                 symbol_intern_text(profile->symbols, endpoint)};
    profile_add(profile,
                (struct profile_entry){.stack = stack,
                                       .labels = symbol_intern_labels(profile->symbols, &label, 1),
                                       .state = state,
                                       .value = ns});
    free(copy);
}

static struct profile *shop(void)
{
    struct profile *profile = profile_new(MODE_WALL, 1);
    add(profile, "main;tree:1;tree:1;tree:2", "GET /a", 10);
    add(profile, "main;tree:1;tree:3;Query;[waiting]", "GET /a", 20);
    add(profile, "main;Query", "GET /b", 5);
    add(profile, "main;cron;tree:2", "", 16);
    /* A call with no time makes no row in any view. */
    uint32_t marker = symbol_intern_named_frame(profile->symbols, "[sql]", FUNCTION_MARKER);
    profile_add(profile,
                (struct profile_entry){
                    .stack = symbol_intern_stack(
                        profile->symbols, profile_entries(profile, &(size_t){0})->stack, marker),
                    .labels = symbol_add_label(profile->symbols, 0, "endpoint", "GET /c"),
                    .calls = 1});
    return profile;
}

/* Each row as "section name detail self/waiting/total". */
static void assert_rows(struct table_query query, const char *expected)
{
    struct profile *profile = shop();
    struct table table = table_build(profile, &query);
    struct buffer text = {0};
    ARRAY_FOR_EACH (row, table.rows)
        buffer_printf(&text, "%c%s (%s) %" PRId64 "/%" PRId64 "/%" PRId64 "\n",
                      " <>#"[row->section], row -> name, row -> detail, row -> self_ns,
                      row -> waiting_ns, row -> total_ns);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    table_free(&table);
    profile_free(profile);
}

static void functions_sort_and_filter(void **state)
{
    (void)state;
    assert_rows((struct table_query){0},
                " tree (/x.php) 26/0/46\n Query () 25/20/25\n main () 0/0/51\n cron () 0/0/16\n");
    assert_rows((struct table_query){.sort = SORT_TOTAL, .filter = "N"},
                " main () 0/0/51\n cron () 0/0/16\n");
    assert_rows((struct table_query){.sort = SORT_NAME, .filter = "n"},
                " cron () 0/0/16\n main () 0/0/51\n");
    assert_rows((struct table_query){.sort = SORT_WAITING, .filter = "e"},
                " Query () 25/20/25\n tree (/x.php) 26/0/46\n");
}

static void a_line_has_the_time_of_the_built_in_function_that_it_calls(void **state)
{
    (void)state;
    assert_rows((struct table_query){.view = VIEW_LINES},
                " tree (/x.php:2) 26/0/26\n tree (/x.php:3) 20/20/20\n Query () 5/0/25\n"
                " tree (/x.php:1) 0/0/30\n");
}

static void many_callers_leave_room_for_the_callees(void **state)
{
    (void)state;
    struct profile *profile = profile_new(MODE_CPU, 1);
    for (char stack[] = "a;f;g"; stack[0] < 'z'; stack[0] += stack[0] == 'e' ? 3 : 1)
        add(profile, stack, "", stack[0]);
    struct table table = table_build(profile, &(struct table_query){.function = "f"});
    table_fit_sections(&table, 10);
    assert_int_equal(table.rows.count, 10);
    assert_string_equal(table.rows.items[1].name, "y");
    assert_string_equal(table.rows.items[9].name, "g");
    table_free(&table);
    profile_free(profile);
}

static void recursion_counts_once_among_callers_and_callees(void **state)
{
    (void)state;
    assert_rows((struct table_query){.function = "tree"},
                " tree (/x.php) 26/0/46\n"
                "<tree (/x.php) 10/0/30\n<main () 0/0/30\n<cron () 16/0/16\n"
                ">tree (/x.php) 10/0/30\n>Query () 20/20/20\n"
                "#tree (/x.php:1) 0/0/30\n#tree (/x.php:2) 26/0/26\n#tree (/x.php:3) 20/20/20\n");
}

static void an_endpoint_narrows_the_table(void **state)
{
    (void)state;
    assert_rows((struct table_query){.view = VIEW_ENDPOINTS},
                " GET /a (67% in Query) 30/20/30\n [none] (100% in tree) 16/0/16\n"
                " GET /b (100% in Query) 5/0/5\n");
    assert_rows((struct table_query){.focus_view = VIEW_ENDPOINTS, .focus = "GET /b"},
                " Query () 5/0/5\n main () 0/0/5\n");
}

/* Adds one interval of `stacks` stacks that have never been seen before. */
static void add_interval(struct history *history, int stacks, int64_t duration_ns)
{
    static int serial;
    struct profile *profile = profile_new(MODE_CPU, 1);
    for (int i = 0; i < stacks; i++) {
        char name[32];
        snprintf(name, sizeof(name), "main;f%d", serial++);
        add(profile, name, "", 1);
    }
    history_add(history, profile, duration_ns);
    profile_free(profile);
}

static void history_holds_only_its_window(void **state)
{
    (void)state;
    struct history history = {.window_ns = 30 * NS_PER_S};
    for (int second = 1; second <= 1000; second++) {
        add_interval(&history, 10, NS_PER_S);
        int64_t seconds = history.sum->info.duration_ns / NS_PER_S;
        assert_in_range(seconds, MIN(second, 27), 30);
        assert_int_equal(profile_total(history.sum), 10 * seconds);
        assert_in_range(symbol_sizes(history.sum->symbols).strings, 10, 310);
    }
    history_clear(&history);
}

static void a_window_of_one_interval_holds_one(void **state)
{
    (void)state;
    struct history history = {.window_ns = NS_PER_S};
    for (int i = 1; i < 5; i++) {
        add_interval(&history, i, NS_PER_S + (i % 2 ? 1 : -1) * NS_PER_MS);
        assert_int_equal(profile_total(history.sum), i);
    }
    history_clear(&history);
}

static void a_long_window_gives_way_to_the_size_limit(void **state)
{
    (void)state;
    struct history history = {.window_ns = 86400 * NS_PER_S};
    struct profile *large = profile_new(MODE_CPU, 1);
    uint32_t stack = 0, frame = symbol_intern_named_frame(large->symbols, "f", FUNCTION_PHP);
    while (stack < HISTORY_SLICE_SIZE)
        stack = symbol_intern_stack(large->symbols, stack, frame);
    profile_add(large, (struct profile_entry){.stack = stack, .value = 1});
    for (int i = 0; i <= HISTORY_SLICES; i++)
        history_add(&history, large, NS_PER_S);
    profile_free(large);
    assert_int_equal(history.sum->info.duration_ns, HISTORY_SLICES * NS_PER_S);
    history_clear(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_sort_and_filter),
        cmocka_unit_test(a_line_has_the_time_of_the_built_in_function_that_it_calls),
        cmocka_unit_test(many_callers_leave_room_for_the_callees),
        cmocka_unit_test(recursion_counts_once_among_callers_and_callees),
        cmocka_unit_test(an_endpoint_narrows_the_table),
        cmocka_unit_test(history_holds_only_its_window),
        cmocka_unit_test(a_window_of_one_interval_holds_one),
        cmocka_unit_test(a_long_window_gives_way_to_the_size_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
