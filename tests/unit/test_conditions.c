#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/quota.h"
#include "symbol/conditions.h"

static void add_text(condition_list *list, const char *text)
{
    struct conditions conditions;
    assert_true(conditions_parse(text, &conditions));
    conditions_add(list, &conditions);
}

static void assert_text(const struct conditions *conditions, const char *expected)
{
    struct buffer text = {0};
    conditions_append_text(&text, conditions);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

static void runs_with_the_same_settings_add_up(void **state)
{
    (void)state;
    condition_list list = {0};
    add_text(&list, "first_epoch_s=20 last_epoch_s=30 opcache=3 key_restarts=2;pool a;b");
    add_text(&list,
             "first_epoch_s=5 last_epoch_s=9 opcache=3 lacked_keys=1 key_restarts=1;pool a;b");
    add_text(&list, "opcache=2;pool a;b");
    add_text(&list, "opcache=3;pool c");
    assert_int_equal(list.count, 3);
    assert_text(list.items,
                "first_epoch_s=5 last_epoch_s=30 opcache=3 lacked_keys=1 key_restarts=3;pool a;b");
    assert_true(conditions_touch(list.items, 30 * NS_PER_S + 1, 0));
    assert_false(conditions_touch(list.items, 31 * NS_PER_S, 0));
    assert_false(conditions_touch(list.items, 0, 4 * NS_PER_S));
    for (int i = 0; i < 2 * MAX_CONDITIONS; i++)
        conditions_add(&list, &(struct conditions){.max_workers = i});
    assert_int_equal(list.count, MAX_CONDITIONS);
    ARRAY_FREE(list);
}

static void odd_text_is_bounded_and_made_clean(void **state)
{
    (void)state;
    condition_list list = {0};
    assert_false(conditions_parse("role=2", &(struct conditions){0}));
    for (int i = 0; i < 3; i++)
        add_text(&list,
                 "later=7 role =3 role=-1 rol=2 pool_looks=99999999999999999999 opcache;\033[0m");
    assert_text(list.items, "pool_looks=4611686018427387903;\\x1b[0m");
    struct buffer pool = {0};
    for (int i = 0; i < 400; i++)
        buffer_append_text(&pool, "€");
    struct group_name name = group_name_of((const char *[LABEL_COUNT]){
        [LABEL_PID] = "7", [LABEL_POOL] = pool.data + 3, [LABEL_UNIT] = "a.service"});
    assert_true(text_starts_with(name.text, "pool €") && text_ends_with(name.text, "€"));
    buffer_free(&pool);
    ARRAY_FREE(list);
}

static void make_cgroup(const char *root, const char *cgroup, const char *stat)
{
    char *folder = xasprintf("%s/%s", root, cgroup), *path = xasprintf("%s/cpu.stat", folder);
    assert_int_equal(mkdir(folder, 0700), 0);
    FILE *file = fopen(path, "w");
    fputs(stat, file);
    fclose(file);
    free(folder);
    free(path);
}

/* -1 if it finds no limit. */
static int64_t throttled_ns(const char *root, const char *cgroups)
{
    struct quota_usage usage = {.throttled_ns = -1};
    char *path = quota_find_in(cgroups, root);
    assert_true(!path || (quota_read(path, &usage) && usage.throttled_periods == 4));
    free(path);
    return usage.throttled_ns;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void the_innermost_limit_is_found_in_either_version(void **state)
{
    (void)state;
    char root[] = "/tmp/phpperf-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    make_cgroup(root, "pod", "usage_usec 5\nnr_periods 9\nnr_throttled 4\nthrottled_usec 7\n");
    make_cgroup(root, "pod/php", "usage_usec 5\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n");
    make_cgroup(root, "cpu", "nr_periods 0\n");
    make_cgroup(root, "cpu/web", "nr_periods 9\nnr_throttled 4\nthrottled_time 123\n");
    assert_int_equal(throttled_ns(root, "0::/pod/php\n"), 7000);
    assert_int_equal(throttled_ns(root, "3:cpuset:/\n2:cpu,cpuacct:/web/gone\n0::/\n"), 123);
    assert_int_equal(throttled_ns(root, "3:cpuset:/web\n2:cpu:/\n0::/\nodd\n"), -1);
    assert_int_equal(throttled_ns(root, "0::/cpu/../pod\n"), -1);
    nftw(root, remove_file, 4, FTW_DEPTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_with_the_same_settings_add_up),
        cmocka_unit_test(odd_text_is_bounded_and_made_clean),
        cmocka_unit_test(the_innermost_limit_is_found_in_either_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
