#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/request_costs.h"
#include "analysis/traffic.h"
#include "output/findings.h"
#include "request_sketch.h"

#define MAIN "main@/a.php@3"
#define COMPILE "load@/a.php@9|[compile]"
#define QUERY MAIN "|load_note@/a.php@17|PDO::query|[sql SELECT note]"

static uint32_t pool_labels(struct profile *profile, const char *pool)
{
    return pool ? sketch_label(profile, "pool", pool) : 0;
}

static void add_to(struct profile *profile, const char *pool, enum thread_state state,
                   const char *frames, int64_t count)
{
    profile_add(profile, (struct profile_entry){.stack = request_stack(profile->symbols, frames),
                                                .labels = pool_labels(profile, pool),
                                                .state = state,
                                                .value = count * SKETCH_PERIOD_NS});
}

static void run(struct profile *profile, const char *frames, int64_t count)
{
    add_to(profile, "www", THREAD_RUNNING, frames, count);
}

static void set_up_pool(struct profile *profile, const char *pool, struct conditions conditions)
{
    conditions.group = group_name_of_labels(profile->symbols, pool_labels(profile, pool));
    conditions.role = conditions.role ?: ROLE_SERVER;
    conditions.opcache = conditions.opcache ?: OPCACHE_ON;
    conditions_add(&profile->conditions, &conditions);
}

#define SET_UP(profile, ...)                                                                       \
    (ARRAY_FREE((profile)->conditions),                                                            \
     set_up_pool(profile, "www", (struct conditions){__VA_ARGS__}))

/* `expected` is such as "opcache_off 40.0%, xdebug unknown". Frees the findings. */
static void assert_list(finding_list findings, const char *expected, const char *evidence)
{
    json_t *list = findings_json(&findings), *finding;
    struct buffer text = {0};
    size_t i;
    json_array_foreach (list, i, finding)
        buffer_printf(&text, "%s%s %s", i ? ", " : "",
                      json_string_value(json_object_get(finding, "id")),
                      json_string_value(json_object_get(finding, "share_text")));
    assert_string_equal(buffer_text(&text), expected);
    if (evidence && !strstr(findings.items[0].evidence, evidence))
        fail_msg("'%s' lacks '%s'", findings.items[0].evidence, evidence);
    buffer_free(&text);
    json_decref(list);
    findings_free(&findings);
}

#define ASSERT_FINDINGS(profile, ...) assert_list(findings_of(profile, NULL), __VA_ARGS__)

static void compiling_has_one_cause(void **state)
{
    struct profile *profile = *state;
    run(profile, MAIN, 600);
    run(profile, COMPILE, 400);
    ASSERT_FINDINGS(profile, "compiling 40.0%", "does not tell the state");
    SET_UP(profile, .opcache = OPCACHE_ON);
    ASSERT_FINDINGS(profile, "compiling 40.0%", "Opcache is on");
    SET_UP(profile, .opcache = OPCACHE_NOT_LOADED);
    ASSERT_FINDINGS(profile, "opcache_off at least 40.0%", "not loaded");
    SET_UP(profile, .lacked_memory = 1, .opcache_bytes = 64 << 20);
    ASSERT_FINDINGS(profile, "opcache_full 40.0%", "The 64 MiB");
    SET_UP(profile, .lacked_memory = 1, .memory_restarts = 3);
    ASSERT_FINDINGS(profile, "opcache_restarting 40.0%", "3 for lack of memory");
    SET_UP(profile, .role = ROLE_SCRIPT, .opcache = OPCACHE_DISABLED);
    ASSERT_FINDINGS(profile, "", NULL);
}

static void labels_without_a_request_are_of_a_script(void **state)
{
    struct profile *profile = *state;
    sketch_add(profile, request_stack(profile->symbols, COMPILE),
               sketch_label(profile, "php_version", "8.2.32"), 500 * SKETCH_PERIOD_NS);
    ASSERT_FINDINGS(profile, "", NULL);
}

static void only_what_opcache_would_save_counts(void **state)
{
    struct profile *profile = *state;
    SET_UP(profile, .opcache = OPCACHE_DISABLED);
    run(profile, COMPILE, 300);
    run(profile, "load@/a.php@9", 50);
    run(profile, "load@/a.php@9|/b.php@/b.php@1", 150);
    run(profile, "load@/a.php@10", 100);
    run(profile, "load@/a.php@11|[compile]", 100);
    run(profile, "load@/a.php@11|/a.php(11) : eval()'d code@/a.php(11) : eval()'d code@1", 1);
    run(profile, MAIN "|token_get_all|[compile]", 99);
    run(profile, "no_lines@/a.php|[compile]", 50);
    run(profile, "no_lines@/a.php", 150);
    ASSERT_FINDINGS(profile, "opcache_off at least 40.0%",
                    "takes 35.0%, and opening, reading and freeing the files 5.0%");
}

static void a_fault_is_its_own_groups(void **state)
{
    struct profile *profile = *state;
    SET_UP(profile, .opcache = OPCACHE_ON);
    set_up_pool(profile, "small", (struct conditions){.opcache = OPCACHE_DISABLED});
    set_up_pool(profile, "unsampled", (struct conditions){.has_xdebug = 1});
    run(profile, MAIN, 1900);
    run(profile, COMPILE, 40);
    add_to(profile, "small", THREAD_RUNNING, COMPILE, 40);
    add_to(profile, "small", THREAD_RUNNING, MAIN, 20);
    ASSERT_FINDINGS(profile, "opcache_off at least 2.0%", "Seen in pool small.");
    set_up_pool(profile, "small", (struct conditions){.role = ROLE_SCRIPT});
    ASSERT_FINDINGS(profile, "opcache_off at most 2.0%", NULL);
    run(profile, MAIN, 2001);
    ASSERT_FINDINGS(profile, "", NULL);
}

static void few_samples_or_a_small_share_give_none(void **state)
{
    struct profile *profile = *state;
    ASSERT_FINDINGS(profile, "", NULL);
    run(profile, MAIN "|gethostbyname", 19);
    run(profile, MAIN "|[gc]", 20);
    run(profile, MAIN, 60);
    ASSERT_FINDINGS(profile, "", NULL);
    run(profile, MAIN, 1);
    ASSERT_FINDINGS(profile, "cycle_collector 20.0%", "in [gc], from /a.php:3.");
    run(profile, MAIN, 300);
    ASSERT_FINDINGS(profile, "cycle_collector 5.0%", NULL);
    run(profile, MAIN, 1);
    ASSERT_FINDINGS(profile, "", NULL);
}

static void a_stack_counts_once_and_the_largest_is_first(void **state)
{
    struct profile *profile = *state;
#define LOADER MAIN "|Composer\\Autoload\\ClassLoader::loadClass@/vendor/ClassLoader.php@5"
    run(profile, LOADER "|file_exists", 60);
    run(profile, LOADER "|/b.php@/b.php@1|{closure:/x/autoload.php:2}@/x/autoload.php@3", 40);
    run(profile, LOADER "|[compile]", 10);
    run(profile, LOADER "|[gc]", 50);
    run(profile, MAIN "|wp_set_option_autoload@/option.php@4", 100);
    run(profile, MAIN "|gc_collect_cycles", 20);
    run(profile, MAIN "|gc_collect_cycles|A::__destruct@/a.php@8", 100);
    add_to(profile, "www", THREAD_BLOCKED, MAIN "|PDO::__construct", 150);
    add_to(profile, "www", THREAD_BLOCKED, MAIN "|PDO::__construct|getaddrinfo|poll", 80);
    add_to(profile, "www", THREAD_RUNNABLE, MAIN "|PDO::__construct", 90);
    add_to(profile, "www", THREAD_BLOCKED, MAIN "|session_start|H::read@/h.php@2|flock", 200);
    add_to(profile, "www", THREAD_BLOCKED, MAIN "|flock", 50);
    run(profile, MAIN "|session_start", 50);
    ASSERT_FINDINGS(profile,
                    "session_lock 20.0%, connecting 15.0%, autoloading 10.0%, dns 8.0%, "
                    "cycle_collector 7.0%",
                    "in session_start, from");
}

static void a_wait_for_a_cpu_is_throttling_if_the_cgroup_says_so(void **state)
{
    struct profile *profile = *state;
    run(profile, MAIN, 700);
    SET_UP(profile, .quota_periods = 100, .throttled_periods = 60, .quota_watched_ns = 100,
           .throttled_ns = 5);
    ASSERT_FINDINGS(profile, "cpu_throttled unknown", "in 60% of the periods");
    add_to(profile, "www", THREAD_RUNNABLE, MAIN, 300);
    ASSERT_FINDINGS(profile, "cpu_throttled at most 30.0%", NULL);
    profile->conditions.items[0].throttled_ns = 4;
    ASSERT_FINDINGS(profile, "cpu_wait 30.0%", "for 3.0 s");
    profile_set_time(&profile->info, MODE_OFFCPU, SKETCH_PERIOD_NS);
    profile->info.duration_ns = 31 * NS_PER_S;
    ASSERT_FINDINGS(profile, "", NULL);
}

static void what_only_conditions_show_has_no_share_and_comes_last(void **state)
{
    struct profile *profile = *state;
    run(profile, MAIN, 900);
    run(profile, MAIN "|[gc]", 100);
    SET_UP(profile, .has_xdebug = 1, .pool_looks = 10, .pool_watched_ns = 100, .pool_full_ns = 25,
           .timestamp_checks = 40000, .opcache_hits = 80000);
    ASSERT_FINDINGS(
        profile,
        "cycle_collector 10.0%, pool_full unknown, timestamp_checks unknown, xdebug unknown", NULL);
    SET_UP(profile, .pool_looks = 10, .pool_watched_ns = 100, .pool_full_ns = 24,
           .timestamp_checks = 40000, .opcache_hits = 80002);
    ASSERT_FINDINGS(profile, "cycle_collector 10.0%", NULL);
    SET_UP(profile, .pool_looks = 9, .pool_watched_ns = 100, .pool_full_ns = 100,
           .timestamp_checks = 39999, .opcache_hits = 39999);
    ASSERT_FINDINGS(profile, "cycle_collector 10.0%", NULL);
}

static void a_folded_file_has_shares_but_no_times(void **state)
{
    struct profile *profile = *state;
    profile->info.column = SAMPLES_COLUMN;
    sketch(profile, "main", 500);
    sketch(profile, "main|xdebug.so+0x10|execute_ex", 200);
    sketch(profile, "main|execute_ex|xdebug.so+0x10", 200);
    sketch_in(profile, THREAD_RUNNABLE, "main", 100);
    finding_list findings = findings_of(profile, NULL);
    assert_int_equal(findings.items[0].ns, 0);
    assert_null(strstr(findings.items[1].evidence, " s "));
    assert_list(findings, "xdebug at least 20.0%, cpu_wait 10.0%", NULL);
    profile->info.column = (struct column){"inuse_space", "bytes"};
    ASSERT_FINDINGS(profile, "", NULL);
}

static void add_calls(struct profile *profile, uint32_t labels, const char *frames, int64_t calls)
{
    profile_add(profile, (struct profile_entry){.stack = request_stack(profile->symbols, frames),
                                                .labels = labels,
                                                .value = 100 * SKETCH_PERIOD_NS,
                                                .calls = calls});
}

static void the_mean_request_of_an_endpoint_repeats_a_call(void **state)
{
    struct profile *profile = *state;
    uint32_t list = sketch_label(profile, "endpoint", "GET /list");
    uint32_t home = sketch_label(profile, "endpoint", "GET /");
    profile->info.calls = CALLS_EXACT;
    add_calls(profile, list, QUERY, 400);
    add_calls(profile, home, QUERY, 90);
    add_calls(profile, home, MAIN "|fopen|[file /a]", 9000);
    add_calls(profile, home, MAIN "|PDO::query|[sql (others)]", 9000);
    ASSERT_FINDINGS(profile, "", NULL);
    profile_add_requests(profile, list, 10);
    profile_add_requests(profile, home, 90);
    profile->info.requests = REQUESTS_WHOLE;
    ASSERT_FINDINGS(profile, "n_plus_one 25.0%",
                    "makes 40 calls of [sql SELECT note] at /a.php:17,");
    profile->info.requests = REQUESTS_STARTED;
    ASSERT_FINDINGS(profile, "", NULL);
    set_up_pool(profile, "queue", (struct conditions){.role = ROLE_SCRIPT});
    add_calls(profile, pool_labels(profile, "queue"), QUERY, 9000);
    ASSERT_FINDINGS(profile, "", NULL);
    add_calls(profile, list, QUERY, 110);
    ASSERT_FINDINGS(profile, "n_plus_one 50.0%", "makes 6 calls");
}

static void requests_add_up_over_stores_and_tell_one_that_repeats(void **state)
{
    (void)state;
    struct request_costs costs = {0};
    struct traffic traffic = {0};
    struct activities activities = {0};
    for (int i = 0; i < 10; i++) {
        struct symbols *symbols = symbols_new();
        struct request_record request = sketch_request(symbols, "GET /", 1000);
        sketch_calls(&request, i ? 1 : 11, QUERY, 100);
        sketch_event(&request, THREAD_RUNNING, MAIN "|[gc]", 200);
        sketch_event(&request, THREAD_RUNNING, MAIN, 600);
        activities_measure(&activities, &request);
        traffic_add(&traffic, &activities, &request);
        request_costs_add(&costs, &request);
        ARRAY_FREE(request.events);
        symbols_release(symbols);
    }
    finding_list findings = findings_of_requests(request_costs_total(&costs), &traffic,
                                                 &(condition_list){0}, SKETCH_PERIOD_NS);
    assert_string_equal(findings.items[1].search, "[sql SELECT note]");
    assert_list(findings, "cycle_collector 20.0%, n_plus_one 11.0%", NULL);
    request_costs_free(&costs);
    traffic_free(&traffic);
    activities_free(&activities);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(compiling_has_one_cause),
        SKETCH_TEST(labels_without_a_request_are_of_a_script),
        SKETCH_TEST(only_what_opcache_would_save_counts),
        SKETCH_TEST(a_fault_is_its_own_groups),
        SKETCH_TEST(few_samples_or_a_small_share_give_none),
        SKETCH_TEST(a_stack_counts_once_and_the_largest_is_first),
        SKETCH_TEST(a_wait_for_a_cpu_is_throttling_if_the_cgroup_says_so),
        SKETCH_TEST(what_only_conditions_show_has_no_share_and_comes_last),
        SKETCH_TEST(a_folded_file_has_shares_but_no_times),
        SKETCH_TEST(the_mean_request_of_an_endpoint_repeats_a_call),
        cmocka_unit_test(requests_add_up_over_stores_and_tell_one_that_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
