/* Markers by the built-in rules: their cap, and what is remembered of statements and curl. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_values.h"
#include "rule/handles.h"

#define CURL_HANDLE 0x5000
#define UNUSED_HANDLE 100

static int set_up(void **state)
{
    struct fake_php *php = *state = fake_php_new(80200, MAX_FRAMES);
    fake_use_rules(php, NULL, (struct call_options){.limit = 20, .memory_ns = 800});
    php->sample_flags = SAMPLE_CALL;
    PUT(uint32_t, php->executor, php->layout.eg_objects_top, UNUSED_HANDLE);
    return 0;
}

static int tear_down(void **state)
{
    fake_php_free(*state);
    return 0;
}

static struct fake_value object(struct fake_php *php, uint32_t handle)
{
    return fake_object(php, fake_class(php, "Any"), handle);
}

static void each_kind_has_its_shape_and_only_some_count(void **state)
{
    struct fake_php *php = *state;
    static const struct {
        const char *function, *text, *marker;
        bool is_counted;
    } calls[] = {
        {"mysqli::query", "SELECT 'hunter2'", "[sql SELECT ?]", true},
        {"PDO::prepare", "SELECT 1", "[sql SELECT ?]", false},
        {"PDO::commit", "", "[sql COMMIT]", true},
        {"Redis::hGet", "user:123", "[redis HGET user:{id}]", true},
        {"Redis::auth", "hunter2", "[redis AUTH]", true},
        {"fopen", "/tmp/12", "[file /tmp/{id}]", true},
        {"fopen", "https://a:hunter2@host/12?hunter2", "[http host/{id}]", true},
        {"exec", "mysql -phunter2", "[exec mysql]", true},
        {"do_action", "init", "[hook init]", false},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_string_equal(MARKER(calls[i].function, TEXT(calls[i].text)), calls[i].marker);
        assert_int_equal(php->is_counted, calls[i].is_counted);
    }
    assert_int_equal(php->tally.calls.without_text, 0);
    assert_string_equal(MARKER("mysqli::query", object(php, 1)), "[sql]");
    assert_int_equal(php->tally.calls.without_text, 1);
}

static void a_nul_in_a_text_does_not_end_its_marker(void **state)
{
    struct fake_php *php = *state;
    struct fake_value name = TEXT("a.b");
    name.address[php->layout.string_val + 1] = '\0';
    assert_string_equal(MARKER("do_action", name), "[hook a\\x00b]");
}

static void pdo_is_quoted_as_its_driver_quotes(void **state)
{
    struct fake_php *php = *state;
    const struct php_layout *layout = &php->layout;
    static const char *const drivers[][2] = {{"pgsql", "[sql SELECT \"a\" # b]"},
                                             {"mysql", "[sql SELECT ?]"},
                                             {"odbc", "[sql SELECT ?...]"}};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        char *connection = fake_allocate(php, 256), *driver = fake_allocate(php, 32);
        PUT(char *, connection, layout->pdo_dbh_driver, driver);
        PUT(char *, driver, layout->pdo_driver_name,
            fake_string(php, drivers[i][0]) + layout->string_val);
        struct fake_value text = TEXT("SELECT \"a\" # b"), statement = object(php, 2);
        struct fake_value pdo = fake_wrapper(php, fake_class(php, "PDO"), 1, 8);
        PUT(char *, pdo.address - 8, 0, connection);
        INVOKE("PDO::query", text);
        fake_set_this(php, pdo);
        assert_string_equal(fake_marker(php), drivers[i][1]);

        PUT(char *, statement.address - FAKE_PRIVATE_BYTES, layout->pdo_stmt_dbh, connection);
        fake_declare(php, statement, "queryString", 0, text);
        fake_invoke(php, "PDOStatement::execute", NULL, 0);
        fake_set_this(php, statement);
        assert_string_equal(fake_marker(php), drivers[i][1]);
    }
}

static void each_kind_has_a_cap_and_unused_markers_make_room(void **state)
{
    struct fake_php *php = *state;
    for (char name[] = "a"; *name < 'a' + 20; ++*name)
        MARKER("do_action", TEXT(name));
    assert_int_equal(php->tally.calls.past_limit, 0);
    php->time = 700;
    assert_string_equal(MARKER("do_action", TEXT("new")), "[hook (others)]");
    assert_string_equal(MARKER("do_action", TEXT("a")), "[hook a]");
    assert_string_equal(MARKER("fopen", TEXT("new")), "[file new]");
    php->time = 900;
    assert_string_equal(MARKER("do_action", TEXT("new")), "[hook new]");
    assert_int_equal(php->tally.calls.past_limit, 1);
}

/* `next` heads PHP's list of free handles. */
static void prepare(struct fake_php *php, int32_t next, struct fake_value text)
{
    PUT(int32_t, php->executor, php->layout.eg_objects_free, next);
    MARKER("mysqli_prepare", object(php, 1), text);
}

static const char *execute(struct fake_php *php, uint32_t handle)
{
    return MARKER("mysqli_stmt_execute", object(php, handle));
}

static void a_statement_has_the_text_that_it_was_prepared_with(void **state)
{
    struct fake_php *php = *state;
    prepare(php, 5, TEXT("SELECT a, 'hunter2'"));
    prepare(php, -1, TEXT("SELECT b"));
    assert_string_equal(execute(php, 5), "[sql SELECT a, ?]");
    assert_string_equal(MARKER("mysqli_execute", object(php, 5)), "[sql SELECT a, ?]");
    assert_string_equal(execute(php, UNUSED_HANDLE), "[sql SELECT b]");
    assert_string_equal(execute(php, 6), "[sql]");
    MARKER("mysqli_stmt_prepare", object(php, 5), TEXT("SELECT c"));
    assert_string_equal(execute(php, 5), "[sql SELECT c]");
    /* While PHP shuts down, the result gets the unused handle instead. */
    prepare(php, 6, TEXT("SELECT d"));
    assert_string_equal(execute(php, UNUSED_HANDLE), "[sql]");
    php->process.serial++;
    assert_string_equal(execute(php, 5), "[sql]");
}

static void only_the_start_of_a_call_is_remembered(void **state)
{
    struct fake_php *php = *state;
    prepare(php, 5, TEXT("SELECT a"));
    php->sample_flags = 0;
    prepare(php, 5, TEXT("SELECT b"));
    php->sample_flags = SAMPLE_CALL;
    INVOKE("mysqli_prepare", object(php, 1), TEXT("SELECT c"));
    MARKER("fopen", TEXT("log")); /* by an error handler */
    assert_string_equal(execute(php, 5), "[sql SELECT a]");
}

static void postgresql_names_statements_by_connection(void **state)
{
    struct fake_php *php = *state;
    struct fake_value none = fake_array(php, true);
    MARKER("pg_prepare", object(php, 1), TEXT("s"), TEXT("SELECT a"));
    MARKER("pg_prepare", object(php, 2), TEXT("s"), TEXT("SELECT b"));
    MARKER("pg_prepare", TEXT("t"), TEXT("SELECT c"));
    assert_string_equal(MARKER("pg_execute", object(php, 1), TEXT("s"), none), "[sql SELECT a]");
    assert_string_equal(MARKER("pg_execute", object(php, 2), TEXT("s"), none), "[sql SELECT b]");
    assert_string_equal(MARKER("pg_execute", TEXT("t"), none), "[sql SELECT c]");
    assert_string_equal(MARKER("pg_execute", object(php, 1), TEXT("u"), none), "[sql]");
}

static void any_doubt_forgets_a_statement(void **state)
{
    struct fake_php *php = *state;
    for (int doubt = 0; doubt < 5; doubt++) {
        prepare(php, 5, TEXT("SELECT a"));
        assert_string_equal(execute(php, 5), "[sql SELECT a]");
        if (doubt == 0) {
            php->losses++;
        } else if (doubt == 1) {
            prepare(php, 5, (struct fake_value){.type = php->layout.is_string});
        } else if (doubt == 2) {
            prepare(php, 6, object(php, 7)); /* its __toString() may make and free objects */
        } else if (doubt == 3) {
            calls_forget_handles(php->calls);
        } else {
            calls_set_remembering(php->calls, false);
            prepare(php, 5, TEXT("SELECT b"));
            assert_string_equal(execute(php, 5), "[sql]");
            prepare(php, 5, TEXT("SELECT b"));
            calls_set_remembering(php->calls, true);
        }
        assert_string_equal(execute(php, 5), "[sql]");
    }
}

static void the_least_used_handles_are_forgotten(void **state)
{
    (void)state;
    struct handles handles = {0};
    char shape[MAX_SHAPE_BYTES] = "";
    memset(shape, 'a', sizeof(shape) - 1);
    for (uint64_t key = 1; key <= 2000; key++) {
        handles_set_shape(&handles, handles_add(&handles, key), shape);
        assert_non_null(handles_find(&handles, 1));
    }
    assert_null(handles_find(&handles, 2));
    assert_in_range(HASH_COUNT(handles.by_key), 900, 1025); /* 4 MiB */
    handles_clear(&handles);
}

struct option_value {
    enum curl_option option;
    const char *text; /* NULL for 0 */
};

static void set_option(struct fake_php *php, struct option_value value)
{
    struct curl_record record = {.value_type = value.text ? VALUE_IS_TEXT : VALUE_IS_EMPTY,
                                 .pid = getpid(),
                                 .option = value.option,
                                 .handle = CURL_HANDLE,
                                 .losses = php->losses};
    record.size = snprintf(record.text, sizeof(record.text), "%s", value.text ?: "");
    calls_take_curl_option(php->calls, &record);
}

#define SET(option, text) set_option(php, (struct option_value){option, text})

static void open_curl(struct fake_php *php, const char *url)
{
    SET(CURL_ERROR_BUFFER, "1");
    SET(CURL_WRITER, "1");
    if (url)
        SET(CURL_URL, url);
}

static const char *run_curl(struct fake_php *php)
{
    struct fake_value handle = object(php, 1);
    PUT(uint64_t, handle.address - FAKE_PRIVATE_BYTES, 0, CURL_HANDLE);
    return MARKER("curl_exec", handle);
}

static void curl_has_the_method_that_its_options_leave(void **state)
{
    struct fake_php *php = *state;
    /* What a server got from libcurl 7.88. */
    static const struct {
        const char *method;
        struct option_value options[4];
    } cases[] = {
        {"GET", {{0}}},
        {"POST", {{CURL_POST, "1"}}},
        {"GET", {{CURL_POST, "1"}, {CURL_POST, NULL}}},
        {"POST", {{CURL_COPIED_POST_FIELDS, "a"}}},
        {"GET", {{CURL_COPIED_POST_FIELDS, "a"}, {CURL_GET, "1"}}},
        {"POST", {{CURL_POST, "1"}, {CURL_GET, NULL}}},
        {"HEAD", {{CURL_NO_BODY, "1"}}},
        {"GET", {{CURL_NO_BODY, "1"}, {CURL_NO_BODY, NULL}}},
        {"POST", {{CURL_POST, "1"}, {CURL_NO_BODY, NULL}}},
        {"POST", {{CURL_NO_BODY, "1"}, {CURL_POST, "1"}}},
        {"HEAD", {{CURL_NO_BODY, "1"}, {CURL_COPIED_POST_FIELDS, "a"}}},
        {"POST", {{CURL_NO_BODY, "1"}, {CURL_COPIED_POST_FIELDS, "a"}, {CURL_NO_BODY, NULL}}},
        {"HEAD", {{CURL_NO_BODY, "1"}, {CURL_POST, NULL}}},
        {"GET", {{CURL_NO_BODY, "1"}, {CURL_GET, "1"}}},
        {"POST", {{CURL_NO_BODY, "1"}, {CURL_MIME, "1"}}},
        {"PUT", {{CURL_PUT, "1"}}},
        {"PUT", {{CURL_NO_BODY, "1"}, {CURL_UPLOAD, "1"}}},
        {"GET", {{CURL_UPLOAD, "1"}, {CURL_UPLOAD, NULL}}},
        {"POST", {{CURL_UPLOAD, "1"}, {CURL_POST, "1"}}},
        {"HEAD", {{CURL_UPLOAD, "1"}, {CURL_NO_BODY, "1"}}},
        {"PATCH", {{CURL_METHOD, "PATCH"}, {CURL_POST, "1"}, {CURL_NO_BODY, "1"}}},
        {"POST", {{CURL_METHOD, "PATCH"}, {CURL_POST, "1"}, {CURL_METHOD, NULL}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_curl(php, "https://a:hunter2@host/12?hunter2");
        for (const struct option_value *value = cases[i].options; value->option; value++)
            set_option(php, *value);
        char wanted[32];
        snprintf(wanted, sizeof(wanted), "[http %s host/{id}]", cases[i].method);
        assert_string_equal(run_curl(php), wanted);
    }
}

static void curl_shows_only_what_was_seen(void **state)
{
    struct fake_php *php = *state;
    assert_string_equal(run_curl(php), "[http]");
    SET(CURL_URL, "host/old"); /* of a handle that was opened before the probe was set */
    assert_string_equal(run_curl(php), "[http host/old]");
    open_curl(php, NULL);
    assert_string_equal(run_curl(php), "[http]");
    open_curl(php, "host/a");
    SET(CURL_METHOD, "GET /?hunter2");
    assert_string_equal(run_curl(php), "[http host/a]");

    SET(CURL_ERROR_BUFFER, "1"); /* a copy, at the same address */
    assert_string_equal(run_curl(php), "[http]");
    SET(CURL_URL, "host/b");
    assert_string_equal(run_curl(php), "[http host/b]");

    open_curl(php, "host/c");
    php->losses++;
    assert_string_equal(run_curl(php), "[http]");
}

static void in_php_7_a_curl_handle_is_a_resource(void **state)
{
    struct fake_php *php = *state;
    char *own = fake_allocate(php, 8);
    PUT(uint64_t, own, 0, CURL_HANDLE);
    open_curl(php, "host/a");
    assert_string_equal(MARKER("curl_exec", fake_resource(php, own)), "[http GET host/a]");
    php->process.serial++;
    assert_string_equal(MARKER("curl_exec", fake_resource(php, own)), "[http]");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_kind_has_its_shape_and_only_some_count),
        TEST(a_nul_in_a_text_does_not_end_its_marker),
        TEST(pdo_is_quoted_as_its_driver_quotes),
        TEST(each_kind_has_a_cap_and_unused_markers_make_room),
        TEST(a_statement_has_the_text_that_it_was_prepared_with),
        TEST(only_the_start_of_a_call_is_remembered),
        TEST(postgresql_names_statements_by_connection),
        TEST(any_doubt_forgets_a_statement),
        TEST(the_least_used_handles_are_forgotten),
        TEST(curl_has_the_method_that_its_options_leave),
        TEST(curl_shows_only_what_was_seen),
        TEST(in_php_7_a_curl_handle_is_a_resource),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
