/* Variables: how they are written, what is not believed, the limits, and the optimiser's traces. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_variables.h"
#include "symbol/labels.h"
#include "variable/optimiser.h"

static const struct variable_options locals = {.use = VARIABLES_IN_SNAPSHOT, .has_locals = true};

static int set_up(void **state)
{
    *state = fake_php_new(80200, 1024);
    return 0;
}

static int tear_down(void **state)
{
    fake_php_free(*state);
    return 0;
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "single quotes"},
        {"key", "single quotes"},
        {"f:$a", "single quotes"},
        {"f()::$a", "single quotes"},
        {"::f():$a", "single quotes"},
        {"$1", "single quotes"},
        {"A\\\\B::$a", "one backslash"},
        {"{closure}():$a", "--locals"},
        {"$a['b\\']", "plain quotes"},
        {"$a;", "not ';'"},
        {"$a[key]", "'$name[\"key\"]'"},
        {"$a[‘key’]", "plain quotes"},
        {"‘$a’", "ASCII"},
        {"$é", "ASCII"},
        {"$a\r", "one line"},
        {"$a->b()", "no method is called"},
        {"$a[1][2][3][4][5]", "at most 4"},
        {"$this->id", "name the method"},
        {"$GLOBALS", "name one global"},
    };
    struct variable_options options = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(variable_options_add(&options, cases[i][0], &error) < 0);
        if (!strstr(error.text, cases[i][1]))
            fail_msg("%s", error.text);
    }
    for (char name[] = "$a"; name[1] < 'a' + MAX_ASKED_VARIABLES; name[1]++)
        assert_int_equal(variable_options_add(&options, name, &error), 0);
    assert_int_equal(variable_options_add(&options, " $a ", &error), 0);
    assert_int_equal(variable_options_add(&options, "$z", &error), -E2BIG);
    variable_options_free(&options);
}

static void a_list_is_not_split_inside_a_key(void **state)
{
    (void)state;
    char list[] = "pid, $a['],'] ,$b[\"\\\",\"][0],$c['\\\\'],unit", *rest = list;
    const char *const keys[] = {"pid", "$a['],']", "$b[\"\\\",\"][0]", "$c['\\\\']", "unit"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_string_equal(label_next_key(&rest, ','), keys[i]);
    assert_null(rest);
}

static void the_innermost_call_answers(void **state)
{
    struct fake_php *php = *state;
    fake_enter_with(php, "App\\run", "n", (struct fake_value[]){fake_long(php, 1)});
    fake_enter_with(php, "App\\run", "n", (struct fake_value[]){fake_long(php, 2)});
    fake_enter_with(php, "run", "n", (struct fake_value[]){fake_long(php, 3)});
    struct variable_options options = {.use = VARIABLES_IN_SNAPSHOT};
    variable_options_add(&options, "\\app\\RUN():$n", NULL);
    variable_options_add(&options, "run():$N", NULL);
    assert_string_equal(fake_read(php, &options, NULL),
                        "\\app\\RUN():$n = 2;run():$N = [no such variable];");
    variable_options_free(&options);
}

static void what_is_freed_or_half_made_is_not_shown(void **state)
{
    struct fake_php *php = *state;
    struct fake_value freed = fake_live(php, TEXT("old")), growing = fake_live(php, TEXT("abc"));
    struct fake_value list = fake_array(php, true), mistyped = fake_live(php, TEXT("text"));
    PUT(uint64_t, freed.address, 0, 0x7f1234567890);
    PUT(uint64_t, growing.address, php->layout.string_len, 2);
    fake_live(php, list);
    fake_append(php, list, fake_long(php, 1)); /* and not yet counted */
    mistyped.type = php->layout.is_object;
    struct fake_value nowhere = {php->layout.is_string, .number = 8};
    fake_enter_with(php, "f", "a b c d e",
                    (struct fake_value[]){freed, growing, list, mistyped, nowhere});
    assert_string_equal(fake_read(php, &locals, NULL),
                        "$a = [may be torn];$b = [may be torn];$c = [may be torn];"
                        "$d = [may be torn];$e = [unreadable];");
}

static void what_the_cpu_works_on_is_not_shown(void **state)
{
    struct fake_php *php = *state;
    struct fake_value text = fake_live(php, TEXT("abc"));
    char *frame = fake_enter_with(php, "f", "n s", (struct fake_value[]){fake_long(php, 7), text});
    assert_string_equal(fake_read(php, &locals, frame), "$n = 7;$s = 'abc';");
    assert_string_equal(fake_read(php, &locals, fake_slot(php, frame, 0)),
                        "$n = [may be torn];$s = 'abc';");
    assert_string_equal(fake_read(php, &locals, text.address), "$n = 7;$s = [may be torn];");
    PUT(uint32_t, text.address, 0, 2); /* so PHP would change a copy */
    assert_string_equal(fake_read(php, &locals, text.address), "$n = 7;$s = 'abc';");
}

static void what_the_running_op_stores_to_is_not_shown(void **state)
{
    struct fake_php *php = *state;
    const struct php_layout *layout = &php->layout;
    struct fake_value text = fake_live(php, TEXT("abc"));
    char *frame = fake_enter_with(php, "f", "a b", (struct fake_value[]){text, text});
    char *op = fake_pointer_at(frame, layout->frame_opline);
    PUT(uint8_t, op, layout->op_result_type, layout->operand_variable);
    PUT(uint32_t, op, layout->op_result, fake_slot(php, frame, 1) - frame);
    assert_string_equal(fake_read(php, &locals, frame), "$a = 'abc';$b = [may be torn];");
    assert_string_equal(fake_read(php, &locals, NULL), "$a = 'abc';$b = 'abc';");
}

static void a_full_record_says_what_it_lacks(void **state)
{
    struct fake_php *php = *state;
    char text[MAX_ITEM_TEXT + 1] = "";
    memset(text, 'x', MAX_ITEM_TEXT);
    struct fake_value value = fake_live(php, TEXT(text));
    for (int i = 0; i < 2 * MAX_FRAMES_WITH_LOCALS; i++)
        fake_enter_with(php, "f", "a b", (struct fake_value[]){value, value});
    const char *shown = fake_read(php, &locals, NULL);
    assert_true(text_starts_with(shown, "$a = 'xxx"));
    assert_true(text_ends_with(shown, ";... = [not read];"));
    assert_in_range(strlen(shown), MAX_ITEMS_BYTES * 3 / 4, MAX_ITEMS_BYTES);
}

static void attributes_that_cannot_be_read_hide_all(void **state)
{
    struct fake_php *php = *state;
    char *frame = fake_enter_with(php, "f", "a", (struct fake_value[]){fake_long(php, 7)});
    PUT(uint64_t, fake_pointer_at(frame, php->layout.frame_func), php->layout.func_attributes, 8);
    assert_string_equal(fake_read(php, &locals, NULL), "$a = [sensitive];");
    php->layout.func_attributes = ABSENT;
    assert_null(strchr(fake_read(php, &locals, NULL), '7'));
}

/* An op for each letter: read, write, nothing, exit, or jump, always or maybe, to the digit after.
 */
static bool may_differ(const struct php_layout *layout, const char *code, size_t start)
{
    char ops[16 * 32] = "";
    size_t count = 0;
    for (; *code; code++, count++) {
        char *op = ops + count * layout->op_size;
        if (*code == 'r' || *code == 'w') {
            PUT(uint8_t, op, layout->op_op1_type, layout->operand_variable);
            PUT(uint32_t, op, layout->op_op1, layout->frame_first_slot * layout->zval_size);
        }
        PUT(uint8_t, op, layout->op_opcode,
            *code == 'w'   ? layout->opcode_assign
            : *code == 'x' ? layout->opcode_return
            : *code == 'j' ? layout->opcode_jump
            : *code == '?' ? layout->opcode_jump_if
                           : 0);
        if (*code == 'j' || *code == '?') {
            PUT(int32_t, op, *code == 'j' ? layout->op_op1 : layout->op_op2,
                (int32_t)((code[1] - '0' - count) * layout->op_size));
            code++;
        }
    }
    return ops_may_differ(layout, (unsigned char *)ops, count, start,
                          &(struct item){.holding = HOLDS_SCALAR});
}

static void only_a_slot_that_can_still_be_read_is_right(void **state)
{
    const struct php_layout *layout = &((struct fake_php *)*state)->layout;
    assert_false(may_differ(layout, "nnrx", 0));
    assert_false(may_differ(layout, "n?3wrx", 0));
    assert_false(may_differ(layout, "rn?0x", 1));
    assert_true(may_differ(layout, "rnx", 1));
    assert_true(may_differ(layout, "nwrx", 0));
    assert_true(may_differ(layout, "nxrx", 0));
    assert_true(may_differ(layout, "nj3rx", 0));
    assert_true(may_differ(layout, "nj0r", 0));
    assert_true(may_differ(layout, "nj9", 0));
    assert_true(may_differ(layout, "r", 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_list_is_not_split_inside_a_key),
        cmocka_unit_test_setup_teardown(what_the_running_op_stores_to_is_not_shown, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_innermost_call_answers, set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_is_freed_or_half_made_is_not_shown, set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_the_cpu_works_on_is_not_shown, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_record_says_what_it_lacks, set_up, tear_down),
        cmocka_unit_test_setup_teardown(attributes_that_cannot_be_read_hide_all, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_a_slot_that_can_still_be_read_is_right, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
