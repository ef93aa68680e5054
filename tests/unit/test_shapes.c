#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "rule/shape.h"

#define SAME NULL

/* A text and its shape. A last "…" marks a text as cut. */
typedef const char *const example[2];

static void check(enum shape shape, enum dialect dialect, example *examples, size_t count)
{
    size_t wrong = 0;
    for (example *at = examples; at < examples + count; at++) {
        const char *text = (*at)[0], *wanted = (*at)[1] ? (*at)[1] : text;
        bool is_cut = text_ends_with(text, "…");
        size_t size = strlen(text) - (is_cut ? strlen("…") : 0);
        struct buffer out = {0};
        shape_append(&out, shape, &(struct raw_text){text, size, is_cut, dialect});
        if (strcmp(buffer_text(&out), wanted) && ++wrong)
            print_error("%s\n  gives %s\n    not %s\n", text, buffer_text(&out), wanted);
        buffer_free(&out);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(shape, examples) check(shape, DIALECT_UNKNOWN, examples, COUNT_OF(examples))
#define CHECK_SQL(dialect, examples) check(SHAPE_SQL, dialect, examples, COUNT_OF(examples))

static void statements_lose_values_and_spacing(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT id FROM orders WHERE note <> 'hunter2'", "SELECT id FROM orders WHERE note <> ?"},
        {"SELECT note FROM orders   WHERE id = 7 /* hunter2 */",
         "SELECT note FROM orders WHERE id = ?"},
        {"SELECT count(*) FROM orders WHERE id > ?", SAME},
        {"CREATE TABLE orders (id INTEGER, note TEXT)", SAME},
        {"CREATE INDEX by_id ON orders (id)", SAME},
        {"SELECT wp_posts.*, t2.a1 FROM wp_2_posts JOIN 2fa_codes USING (id)", SAME},
        {" select\ncount ( * ),a . b from t where(id=1)and b>=-2 ; -- x",
         "select count(*), a.b from t where (id = ?) and b >= ?"},
        {"SELECT -1, +.5, 1e-3, 0xFF, a-1, (a)-1, 1 - -1",
         "SELECT ?, ?, ?, ?, a - ?, (a) - ?, ? - ?"},
        {"SELECT N'a', x'ff', b'1', _utf8mb4'a', _binary 'a', U&'a', 'a' 'b''c'",
         "SELECT ?, ?, ?, ?, ?, ?, ?"},
        {"SELECT $1, ?2, :name, '1' :: int", "SELECT ?, ?, :name, ?::int"},
        {"SELECT 1;SELECT 2;", "SELECT ?; SELECT ?"},
        {"/* hunter2 */", ""},
        {"", ""},
    };
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++)
        CHECK_SQL(dialect, examples);
}

static void lists_and_rows_collapse(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT * FROM wp_posts WHERE ID IN(1,-2, NULL)",
         "SELECT * FROM wp_posts WHERE ID IN (?)"},
        {"a IN (NULL, 1) AND b IS NULL", "a IN (?) AND b IS NULL"},
        {"(a, b) IN ((1, 'x'), (2, NULL))", "(a, b) IN ((?, ?))"},
        {"a IN (UNHEX('a'), UNHEX('b')) ORDER BY FIELD(a, 1, 2)",
         "a IN (UNHEX(?)) ORDER BY FIELD(a, ?)"},
        {"a IN (:a1, :a2) OR ? IN (b, c)", "a IN (:a1) OR ? IN (b, c)"},
        {"a IN (SELECT 1, 2 FROM t WHERE b IN (1, 2))", "a IN (SELECT ?, ? FROM t WHERE b IN (?))"},
        {"INSERT INTO orders VALUES (1, 'it''s'), (2, NULL)", "INSERT INTO orders VALUES (?)"},
        {"INSERT INTO t(a,b)VALUES(NULL,now()) ON DUPLICATE KEY UPDATE a=VALUES(a),b=1",
         "INSERT INTO t (a, b) VALUES (?) ON DUPLICATE KEY UPDATE a = VALUES(a), b = ?"},
        {"INSERT INTO t VALUES ROW(1, 2), ROW(3, 4)", "INSERT INTO t VALUES (?)"},
        {"INSERT INTO t VALUES (:a, 1), (:b, 2)", "INSERT INTO t VALUES (:a, ?)"},
        {"INSERT INTO t VALUES ((SELECT max(a) FROM u))", SAME},
    };
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++)
        CHECK_SQL(dialect, examples);
}

static void faulty_and_cut_statements_stop_early(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT a, 'hunter2", "SELECT a, ?..."},   {"SELECT 'O'hunter2' FROM t", "SELECT ?..."},
        {"SELECT a /* hunter2", "SELECT a"},        {"SELECT a /* hun…", "SELECT a..."},
        {"SELECT 'a', 'hun…", "SELECT ?, ?..."},    {"SELECT a = 12…", "SELECT a = ?..."},
        {"SELECT a FROM ord…", "SELECT a FROM..."}, {"SELECT q'[it's hunter2's]'", "SELECT..."},
    };
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++)
        CHECK_SQL(dialect, examples);
}

static void check_each_cut(enum dialect dialect, const char *start, const char *item,
                           const char *wanted)
{
    struct buffer text = {0}, out = {0};
    buffer_printf(&text, "%s%s%s%s", start, item, item, item);
    for (size_t size = strlen(start); size <= text.size; size++) {
        buffer_clear(&out);
        shape_append(&out, SHAPE_SQL, &(struct raw_text){text.data, size, true, dialect});
        assert_string_equal(buffer_text(&out), wanted);
    }
    buffer_free(&text);
    buffer_free(&out);
}

static void a_list_has_one_shape_wherever_it_is_cut(void **state)
{
    (void)state;
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++) {
        check_each_cut(dialect, "INSERT INTO t VALUES (1", ", NULL, 'it\\'s'), (-1.5e-3, now()",
                       "INSERT INTO t VALUES (?)...");
        check_each_cut(dialect, "INSERT INTO t VALUES (1", ", NULL, 'it''s'), (-1.5e-3, now()",
                       "INSERT INTO t VALUES (?)...");
        check_each_cut(dialect, "a IN (1", ", -20, NULL, x'ff', 'a''b'", "a IN (?)...");
        check_each_cut(dialect, "a IN ((1, 2),", " (3, 'b'),", "a IN ((?, ?))...");
    }
}

static void bare_passwords_are_values(void **state)
{
    (void)state;
    static example examples[] = {
        {"CREATE USER a IDENTIFIED BY hunter2!x-y ACCOUNT LOCK",
         "CREATE USER a IDENTIFIED BY ? ACCOUNT LOCK"},
        {"GRANT SELECT ON t TO a IDENTIFIED BY PASSWORD 'x'",
         "GRANT SELECT ON t TO a IDENTIFIED BY PASSWORD ?"},
        {"ALTER USER a IDENTIFIED WITH plugin AS hunter2",
         "ALTER USER a IDENTIFIED WITH plugin AS ?"},
        {"ALTER ROLE a PASSWORD \"hunter2\" LOGIN", "ALTER ROLE a PASSWORD ? LOGIN"},
        {"ALTER ROLE a PASSWORD 2hunter!x", "ALTER ROLE a PASSWORD ?"},
        {"SET PASSWORD FOR a = PASSWORD(hunter2)", "SET PASSWORD FOR a = PASSWORD(?)"},
        {"PRAGMA key = hunter2", "PRAGMA key = ?"},
        {"SELECT password FROM users WHERE password = other", SAME},
        {"CREATE TABLE users (password TEXT)", SAME},
    };
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++)
        CHECK_SQL(dialect, examples);
}

static void mysql_has_its_quoting(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT `a'1`, \"hunter2\", @a, @@b # it's\nFROM t", "SELECT `a'1`, ?, @a, @@b FROM t"},
        {"SELECT 1--2, \\N -- hunter2\rx", "SELECT ? - ?, ?"},
        {"SELECT /*!50000 'hunter2', */ a /* /* */ FROM t", "SELECT a FROM t"},
        {"SELECT /*! 'a*/hunter2/*' */ 1", "SELECT..."},
        {"SELECT /* a /* b */ hunter2 */ 1", "SELECT..."},
        {"SELECT 'it\\'s', 'it\\'s', '\\\"\\\\' FROM t", "SELECT ?, ?, ? FROM t"},
        /* Each is sound with NO_BACKSLASH_ESCAPES, ANSI_QUOTES or GBK too. */
        {"SELECT 'a\\', ' hunter2 -- '", "SELECT ?..."},
        {"SELECT 'a\\'', \"b\\\", \" hunter2 -- \"", "SELECT ?, ?..."},
        {"SELECT 'a\\'\\\\', '\xbf\\', ' hunter2 -- '", "SELECT ?, ?..."},
    };
    CHECK_SQL(DIALECT_MYSQL, examples);
}

static void postgresql_has_its_quoting(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT \"a\"\"1\", $$it's$$, $x$ $$ $y$ $x$, a$b$ FROM t",
         "SELECT \"a\"\"1\", ?, ?, a$b$ FROM t"},
        {"SELECT /* a /* b */ hunter2 */ a # 1 --x\r, b->>'c'", "SELECT a # ?, b ->> ?"},
        {"SELECT E'it\\'s'\n'\\' hunter2 \\'', 'C:\\' FROM t", "SELECT ?, ? FROM t"},
        {"SELECT ARRAY[1, 2]::int[], a[1:2]", "SELECT ARRAY[?]::int[], a[?:?]"},
        {"SELECT $x$hunter2$y$", "SELECT ?..."},
        {"SELECT 'a\\' hunter2 --'", "SELECT ?..."}, /* standard_conforming_strings may be off */
    };
    CHECK_SQL(DIALECT_POSTGRESQL, examples);
}

static void sqlite_takes_double_quotes_for_either(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT [a'1], `b`, 'C:\\', 'x' FROM t", "SELECT [a'1], `b`, ?, ? FROM t"},
        {"SELECT \"t\".\"a\" AS \"b\" FROM \"t\" WHERE \"c\" = ? AND \"d\" IN (?) ORDER BY \"e\"",
         SAME},
        {"UPDATE \"t\" SET \"a\" = \"x\", \"b\" = f(1, \"x\")",
         "UPDATE \"t\" SET \"a\" = ?, \"b\" = f(?, ?)"},
        {"INSERT INTO \"t\" (\"a\", \"b\") VALUES (\"x\", 1)",
         "INSERT INTO \"t\" (\"a\", \"b\") VALUES (?)"},
        {"SELECT \"x\" FROM t WHERE \"x\" = a OR a IN (\"x\", \"y\") OR a IS DISTINCT FROM \"x\"",
         "SELECT ? FROM t WHERE ? = a OR a IN (?) OR a IS DISTINCT FROM ?"},
    };
    CHECK_SQL(DIALECT_SQLITE, examples);
}

static void an_unknown_dialect_shows_what_all_take_for_code(void **state)
{
    (void)state;
    static example examples[] = {
        {"SELECT \"hunter2\" FROM `t` WHERE a = 1", "SELECT ? FROM `t` WHERE a = ?"},
        {"SELECT 'it\\'s' FROM t", "SELECT ? FROM t"},
        {"SELECT a # hunter2", "SELECT a..."},
        {"SELECT $$ hunter2 $$", "SELECT ?..."},
        {"SELECT a /* /* */ hunter2 */ FROM t", "SELECT a FROM t"},
    };
    CHECK_SQL(DIALECT_UNKNOWN, examples);
}

static void urls_lose_credentials_queries_and_ids(void **state)
{
    (void)state;
    static example examples[] = {
        {"GET https://a:b@API.Example.com:443/v1/users/42?k=x#y",
         "GET api.example.com/v1/users/{id}"},
        {" http://host:/a;jsessionid=x", "host/a"},
        {"post host:8080?a=b", "POST host:8080/"},
        {"http://[::1]:443/api/1.0/7.json", "[::1]:443/api/1.0/{id}.json"},
        {"GET /users/7", "GET /users/{id}"},
        {"GET ", "GET"},
        {"a:p@ss@host/x", "host/x"},
        {"http://a:p/s?s#w@host/x", "host/x"},
        {"GET http://a:12/34@host/x", "GET"},
        {"GET http://a:p@ss/word@host/x", "GET"},
        {"GET http://a:p/w@host/?to=ann@example.com", "GET"},
        {"http://host/users/ann@example.com/a/b%40c.d", "host/users/{id}/a/{id}"},
        {"http://127.0.0.1:81/a?to=ann@example.com", "127.0.0.1:81/a"},
        {"api.telegram.org/bot123:ABC-def/getMe", "api.telegram.org/{id}/getMe"},
        {"hooks.slack.com/services/T024BE7LD/B00000000/qWeRtyUiopAsDfghJkLzxcVb",
         "hooks.slack.com/services/{id}/{id}/{id}"},
        {"h/eyJhbGciOiJub25lIn0.e30.c2ln/aHVudGVyMg==/key=abc", "h/{id}/{id}/key={id}"},
        {"h/123e4567-e89b-12d3-a456-426614174000/oauth2/getUserProfileByName",
         "h/{id}/oauth2/getUserProfileByName"},
        {"GET http://hunter2…", "GET"},
        {"GET http://ann:12/hunter2/…", "GET"},
        {"GET http://host/a/hun…", "GET host/a/..."},
        {"GET http://example.com:/a?b=hun…", "GET example.com/a"},
    };
    CHECK(SHAPE_URL, examples);
    assert_true(shape_is_http(&(struct raw_text){.bytes = "HTTPS://a", .size = 9}));
    assert_false(shape_is_http(&(struct raw_text){.bytes = "http://a", .size = 6}));
}

static void keys_lose_their_ids(void **state)
{
    (void)state;
    static example examples[] = {
        {"get session:9fceb02d", "GET session:{id}"},
        {"hGet a_12|b.3/{user456}:v2", "HGET a_{id}|b.{id}/{user{id}}:v2"},
        {"incr rate:10.0.0.1:ann.lee@example.com", "INCR rate:{id}:{id}"},
        {"get sk_live_Zx-9Qw_ErTyUi0PaSdFgH", "GET sk_live_{id}"},
        {"get search:red shoes", "GET search:{id}"},
        {"get page:https://a:b@c/d", "GET page:{id}"},
        {"get a\x01\xff", "GET {id}"},
        {"get a:hun…", "GET a:..."},
        {"auth hunter2", "AUTH"},
        {"evalSha hunter2", "EVALSHA"},
        {"multi", "MULTI"},
    };
    CHECK(SHAPE_KEY, examples);
}

static void commands_keep_only_their_program(void **state)
{
    (void)state;
    static example examples[] = {
        {" mysql -phunter2", "mysql"},
        {"A='x y' B=\"x\\\" y\" C=x\\ y '/usr/bin/'git>x", "/usr/bin/git"},
        {"A=x; (/srv/123/run)", "/srv/{id}/run"},
        {"'/opt/my app/run' x", "/opt/my app/run"},
        {"'/bin/mysql -phunter2'", "/bin/mysql"},
        {"A=$(echo hunter2 x) run", ""},
        {"A=(x hunter2) run", ""},
        {"A='x hunter2", ""},
        {"A=x hun…", ""},
        {"run hun…", "run"},
    };
    CHECK(SHAPE_COMMAND, examples);
}

static void paths_lose_ids_and_data(void **state)
{
    (void)state;
    static example examples[] = {
        {"/var/lib/php/8.2/sess_abcdefghij", "/var/lib/php/8.2/sess_{id}"},
        {"cache/3f/d41d8cd98f00b204e9800998ecf8427e.php", "cache/{id}/{id}.php"},
        {"/tmp/phpAbC123", "/tmp/php{id}"},
        {"vendor/phpmailer", SAME},
        {"php://input", SAME},
        {"phar:///app/tool.phar/a.php", SAME},
        {"compress.zlib://ftp://a:hunter2@host/7.gz?x", "compress.zlib://ftp://host/{id}.gz"},
        {"/app/ftp://a:hunter2@host", "/app/ftp://{id}"},
        {"data://text/plain,hunter2", "data:"},
        {"php://filter/resource=data:,hunter2", "php://filter"},
        {"<p>hunter2</p>", "{id}"},
    };
    CHECK(SHAPE_PATH, examples);
}

static void names_lose_only_their_ids(void **state)
{
    (void)state;
    static example examples[] = {
        {"option_theme_mods_5f4dcc3b5aa765d61d8327deb882cf99", "option_theme_mods_{id}"},
        {"save_post_1234", "save_post_{id}"},
        {"save_post_500", "save_post_{id}"},
        {"pre_handle_404", SAME},
        {"oauth2.h1.status_header", SAME},
        {"404.html.twig", SAME},
        {"@Twig/Exception/error500.html.twig", SAME},
        {"eloquent.saved: App\\Models\\User", SAME},
        {"OutputPageBeforeHTML", SAME},
        {"APIQueryAfterExecute", SAME},
    };
    CHECK(SHAPE_NAME, examples);
}

static void a_long_shape_is_cut_between_characters(void **state)
{
    (void)state;
    struct buffer text = {0}, out = {0};
    while (text.size < 8192)
        buffer_append_text(&text, "é");
    buffer_append_text(&out, "[");
    shape_append(&out, SHAPE_NAME, &(struct raw_text){.bytes = text.data, .size = text.size});
    assert_int_equal(out.size, strlen("[") + MAX_SHAPE_BYTES - 1);
    assert_true(text_ends_with(out.data, "é..."));
    buffer_free(&text);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_lose_values_and_spacing),
        cmocka_unit_test(lists_and_rows_collapse),
        cmocka_unit_test(faulty_and_cut_statements_stop_early),
        cmocka_unit_test(a_list_has_one_shape_wherever_it_is_cut),
        cmocka_unit_test(bare_passwords_are_values),
        cmocka_unit_test(mysql_has_its_quoting),
        cmocka_unit_test(postgresql_has_its_quoting),
        cmocka_unit_test(sqlite_takes_double_quotes_for_either),
        cmocka_unit_test(an_unknown_dialect_shows_what_all_take_for_code),
        cmocka_unit_test(urls_lose_credentials_queries_and_ids),
        cmocka_unit_test(keys_lose_their_ids),
        cmocka_unit_test(commands_keep_only_their_program),
        cmocka_unit_test(paths_lose_ids_and_data),
        cmocka_unit_test(names_lose_only_their_ids),
        cmocka_unit_test(a_long_shape_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
