/* The JIT's table of traces in each shape that PHP has given it, and in some that it never has. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_traces.h"

static void only_an_address_within_a_trace_has_its_line(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct jit jit = make_jit(fake_php_new(80200, 1024), shapes[i]);
        for (size_t id = 1; id < TRACES; id++) {
            assert_int_equal(line_at(&jit, id, 0), id % OPLINES);
            assert_int_equal(line_at(&jit, id, CODE_BYTES - 17), id % OPLINES);
            assert_int_equal(line_at(&jit, id, CODE_BYTES - 16), 0);
        }
        assert_int_equal(line_at(&jit, 0, 0), 0);
        assert_int_equal(line_at(&jit, TRACES, 0), 0);
        fake_php_free(jit.php);
    }
}

static void a_side_trace_has_a_line_only_if_the_exits_agree(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct jit jit = make_jit(fake_php_new(80200, 1024), shapes[i]);
        branch(&jit, 128, opline(&jit, 9), opline(&jit, 9));
        assert_int_equal(line_at(&jit, 20, 0), 9);
        branch(&jit, 129, opline(&jit, 9), opline(&jit, 9));
        assert_int_equal(line_at(&jit, 20, 0), -3);
        char *others[] = {opline(&jit, 8), jit.foreign, NULL};
        for (size_t k = 0; k < COUNT_OF(others); k++) {
            branch(&jit, 5, opline(&jit, 9), others[k]);
            assert_int_equal(line_at(&jit, 20, 0), -3);
        }
        PUT(char *, entry(&jit, 3), jit.shape.opline_at, jit.foreign);
        assert_int_equal(line_at(&jit, 20, 0), 0);
        fake_php_free(jit.php);
    }
}

static void what_is_left_over_or_foreign_gives_no_line(void **state)
{
    (void)state;
    struct jit jit = make_jit(fake_php_new(80200, 1024), shapes[1]);
    PUT(char *, entry(&jit, 5), jit.shape.opline_at, jit.foreign);
    assert_int_equal(line_at(&jit, 5, 0), 0);
    PUT(uint32_t, entry(&jit, 6), 0, 7);
    assert_int_equal(line_at(&jit, 6, 0), 0);
    const uint32_t counts[] = {1, 2, UINT32_MAX}; /* a restart leaves the old entries in place */
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        PUT(uint32_t, jit.table, 0, counts[i]);
        assert_int_equal(line_at(&jit, 2, 0), 0);
    }
    fake_php_free(jit.php);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_address_within_a_trace_has_its_line),
        cmocka_unit_test(a_side_trace_has_a_line_only_if_the_exits_agree),
        cmocka_unit_test(what_is_left_over_or_foreign_gives_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
