/* Tables of children, whose keys crowd into few buckets when they have few parents. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/intern.h"

#define KEYS 50000

struct child {
    uint32_t parent, name;
};

static void check_ids(uint32_t (*parent_of)(uint32_t))
{
    struct intern_table table =
        intern_table_of_children(sizeof(struct child), sizeof(struct child));
    for (uint32_t id = 1; id <= KEYS; id++) {
        struct child key = {parent_of(id), id};
        assert_int_equal(intern_find(&table, &key, sizeof(key)), 0);
        assert_int_equal(intern_record(&table, &key), id);
    }
    for (uint32_t id = 1; id <= KEYS; id++)
        assert_int_equal(intern_record(&table, &(struct child){parent_of(id), id}), id);
    assert_int_equal(table.count, KEYS + 1);
    intern_table_free(&table);
}

static uint32_t the_one_before(uint32_t id)
{
    return id - 1;
}

static uint32_t one_of_a_few(uint32_t id)
{
    return id % 100;
}

static uint32_t far_past_the_table(uint32_t id)
{
    return UINT32_MAX - id / 20;
}

static void test_each_key_keeps_its_id_whatever_its_parent(void **state)
{
    (void)state;
    check_ids(the_one_before);
    check_ids(one_of_a_few);
    check_ids(far_past_the_table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_key_keeps_its_id_whatever_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
