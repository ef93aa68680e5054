/* The syntax of rules. test_values.c follows their paths. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/text.h"
#include "rule/rules.h"

#define START "version = 1\n[x]\nfunction = f\n"

static struct rules rules;
static struct error error;

static int tear_down(void **state)
{
    (void)state;
    rules_free(&rules);
    rules = (struct rules){0};
    return 0;
}

static int parse(const char *text)
{
    return rules_parse(&rules, "r", text, strlen(text), &error);
}

static void assert_refused(const char *text, const char *start)
{
    assert_true(parse(text) < 0);
    if (!text_starts_with(error.text, start))
        fail_msg("%s\ngives %s\n  not %s", text, error.text, start);
    tear_down(NULL);
}

static void a_kind_sets_the_shape_and_count_unless_the_rule_does(void **state)
{
    (void)state;
    assert_int_equal(parse("\xef\xbb\xbf# ours\r\nversion = 1\r\n"
                           "[SQL]\n  Function = \\App\\Db::Run(), query go ; why\nfunction = more\n"
                           "[mail]\nfunction = send\n"
                           "[sql]\nfunction = a\nshape = URL\ncount = no\ndialect = sqlite\n"
                           "[mail]\nfunction = b\ncount = 'on'\n"),
                     0);
    static const struct {
        const char *kind;
        enum shape shape;
        enum dialect dialect;
        bool is_counted;
    } wanted[] = {{"sql", SHAPE_SQL, DIALECT_UNKNOWN, true},
                  {"mail", SHAPE_NAME, DIALECT_UNKNOWN, false},
                  {"sql", SHAPE_URL, DIALECT_SQLITE, false},
                  {"mail", SHAPE_NAME, DIALECT_UNKNOWN, true}};
    for (uint32_t i = 0; i < COUNT_OF(wanted); i++) {
        const struct rule *rule = rules_get(&rules, i + 1);
        assert_string_equal(rule->kind, wanted[i].kind);
        assert_int_equal(rule->shape, wanted[i].shape);
        assert_int_equal(rule->dialect, wanted[i].dialect);
        assert_int_equal(rule->is_counted, wanted[i].is_counted);
    }
    assert_null(rules_get(&rules, 0));
    assert_null(rules_get(&rules, 5));
    assert_int_equal(rules.functions.count, 7);
    assert_string_equal(rules.functions.items[0].class_name, "app\\db");
    assert_string_equal(rules.functions.items[0].name, "run");
    assert_int_equal(rules.functions.items[3].rule, 1);
    assert_int_equal(rules.functions.items[4].rule, 2);
}

static void a_later_file_takes_over_a_function(void **state)
{
    (void)state;
    rules_add_built_in(&rules);
    size_t count = rules.functions.count;
    assert_int_equal(parse("version = 1\n[db]\nfunction = pdo::QUERY"), 0);
    assert_int_equal(rules.functions.count, count);
    ARRAY_FOR_EACH (function, rules.functions)
        assert_int_equal(!strcmp(rules_get(&rules, function->rule)->kind, "db"),
                         !strcmp(function->class_name, "pdo") && !strcmp(function->name, "query"));
}

static void each_error_has_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "r:1: the file must start with the line 'version = 1'"},
        {"\n[x]", "r:2: the file must start with"},
        {"version = 2", "r:1: this phpperf reads version 1 of the file, not 2"},
        {"version = 1\nfunction = f", "r:2: this setting must come after a heading, such as [sql]"},
        {START "[sql", "r:4: a heading is a rule's kind"},
        {START "[two words]", "r:4: a heading is a rule's kind"},
        {START "[waiting]", "r:4: a heading is a rule's kind"},
        {START "[y]\ntext = a\n[z]", "r:4: this rule needs a line such as 'function ="},
        {START "[y]\ntext = a", "r:4: this rule needs a line such as 'function ="},
        {START "text = a\nrecall = $1",
         "r:2: this rule may have only one of text, recall and curl"},
        {START "curl = $1\nrecall = $1", "r:2: this rule may have only one of"},
        {START "text", "r:4: expected 'name = value'"},
        {START "text = \"a", "r:4: the value needs two plain quotes"},
        {START "text = \xff", "r:4: the line must be UTF-8"},
        {START "text = , ", "r:4: text has no value"},
        {START "id = $1", "r:4: a rule has no setting 'id'; it has function, text, shape, dial"},
        {START "function = {main}", "r:4: '{main}' is no function"},
        {START "text = json($1)", "r:4: json( takes a value and a key"},
        {START "[job]\nfunction = g", "r:4: this rule needs a name, such as 'text = $1'"},
        {START "[job]\nmarker = Hook", "r:5: marker takes a kind"},
        {START "[job]\nid = $1 $2 $3 $4 $5 $6 $7", "r:5: a rule reads at most 6 values"},
        {START "[idle]\ntext = a",
         "r:5: this rule has no setting 'text'; it has function and caller"},
        {START "[failure]\nexception = $1 $2", "r:5: exception takes one value"},
        {START "txet = a", "r:4: a rule has no setting 'txet'"},
        {START "text = a\n\ntext = b",
         "r:6: this rule has its text already; start another with [x]"},
        {START "function = $a->b", "r:4: '$a->b' is no function"},
        {START "function = ::b", "r:4: '::b' is no function"},
        {START "function = A\\\\B", "r:4: 'A\\\\B' is no function"},
        {START "[y]\nfunction = F", "r:5: F has a rule on line 3 too"},
        {START "shape = round",
         "r:4: shape must be one of name, sql, url, key, command, path; not"},
        {START "dialect = my", "r:4: dialect must be one of"},
        {START "count = 1", "r:4: count must be one of"},
        {START "text = $sql", "r:4: '$sql' is no value; write $1 for the first argument"},
        {START "text = $0", "r:4: '$0' is no value"},
        {START "text = $-65", "r:4: '$-65' is no value"},
        {START "text = $1a", "r:4: '$1a' is no value"},
        {START "text = $result", "r:4: '$result' is no value"},
        {START "text = $1[a]", "r:4: an element is written [0] or ['key']"},
        {START "text = $1['a", "r:4: an element is written"},
        {START "text = $1[07]", "r:4: [07] is no index"},
        {START "text = $1['é']", "r:4: a key must be ASCII"},
        {START "text = $this->", "r:4: the ASCII name of a property must follow"},
        {START "text = $this->get()", "r:4: the ASCII name of a property must follow"},
        {START "text = path($1", "r:4: path( needs its closing bracket"},
        {START "text = $1[0][0][0][0][0]", "r:4: a path has at most 4 steps"},
        {START "text = path($1[0][0][0][0])", "r:4: a path has at most 4 steps"},
        {START "text = $1$2$3$4$5$6$7$8$9", "r:4: a rule reads at most 8 values"},
        {START "text = $1$2$3$4$5$6$7\nremember = $result", "r:5: a rule reads at most 8 values"},
        {START "recall = this", "r:4: expected a value such as $1"},
        {START "curl = $1 $2", "r:4: curl takes one value"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    assert_int_equal(parse(START "text = $-64[0][0][0][0]$2$3$4$5$6$7$8"), 0);
}

/* Repeats `piece`, with a number after it, until the last is one too many. */
static void check_limit(const char *piece, int limit, const char *refusal)
{
    struct buffer text = {0};
    buffer_append_text(&text, START);
    for (int i = 1; i < limit; i++)
        buffer_printf(&text, "%s%d\n", piece, i);
    assert_int_equal(parse(text.data), 0);
    tear_down(NULL);
    buffer_printf(&text, "%s0\n", piece);
    assert_refused(text.data, refusal);
    buffer_free(&text);
}

static void rules_and_functions_are_limited(void **state)
{
    (void)state;
    check_limit("[x]\nfunction = f", 255, "r:512: there are more than 255 rules");
    check_limit("function = f", 2048, "r:2051: rules may name at most 2048 functions");
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kind_sets_the_shape_and_count_unless_the_rule_does),
        TEST(a_later_file_takes_over_a_function),
        TEST(each_error_has_its_line),
        TEST(rules_and_functions_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
