#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <elf.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/text.h"
#include "php/layout.h"

/* As the first release wrote it. Never regenerate it: users keep such files. */
#define STORED "fixtures/offsets/format-1.json"

static struct buffer read_text(const char *path)
{
    struct buffer text = {0};

    assert_int_equal(buffer_read_file(&text, path, 1 << 20), 0);
    return text;
}

/* Parses the stored file, with the first `old` in it replaced. */
static int parse_edited(const char *old, const char *replacement, struct php_layout *layout,
                        struct error *error)
{
    struct buffer text = read_text(STORED);
    const char *place = strstr(text.data, old);

    assert_non_null(place);
    char *edited = xasprintf("%.*s%s%s", (int)(place - text.data), text.data, replacement,
                             place + strlen(old));
    int status = php_layout_parse(edited, strlen(edited), layout, error);
    free(edited);
    buffer_free(&text);
    return status;
}

static void assert_says(const struct error *error, const char *words)
{
    if (!strstr(error->text, words))
        fail_msg("\"%s\" is not in \"%s\"", words, error->text);
}

static void a_stored_file_of_format_1_loads(void **state)
{
    struct php_layout layout;

    (void)state;
    assert_int_equal(php_layout_read_file(STORED, &layout, NULL), 0);
    assert_int_equal(layout.build.version, 80232);
    assert_int_equal(layout.build.machine, EM_X86_64);
    assert_false(layout.build.zts);
    assert_int_equal(layout.eg_current_execute_data, 488);
    assert_int_equal(layout.acc_closure, 1 << 22);
    assert_int_equal(layout.opcode_frameless_first, ABSENT);
}

static void each_table_is_embedded_under_its_name_as_we_would_write_it(void **state)
{
    struct php_layout layout, embedded;
    glob_t paths;

    (void)state;
    assert_int_equal(glob("../offsets/*.json", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct buffer stored = read_text(paths.gl_pathv[i]), written = {0};
        char name[PHP_BUILD_NAME_SIZE];

        assert_int_equal(php_layout_parse(stored.data, stored.size, &layout, NULL), 0);
        assert_true(
            text_starts_with(basename(paths.gl_pathv[i]), php_build_name(&layout.build, name)));
        assert_true(php_layout_table(&layout.build, &embedded));
        assert_string_not_equal(embedded.origin, "");
        php_layout_to_json(&embedded, &written);
        assert_string_equal(written.data, stored.data);
        buffer_free(&stored);
        buffer_free(&written);
    }
    assert_true(php_layout_table_at(paths.gl_pathc - 1, &layout));
    assert_false(php_layout_table_at(paths.gl_pathc, &layout));
    globfree(&paths);
}

static void every_supported_build_has_a_table(void **state)
{
    static const uint32_t minors[] = {700, 701, 702, 703, 704, 800, 801, 802, 803, 804, 805};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(minors) * 4; i++) {
        struct php_build build = {.version = minors[i / 4] * 100 + 7,
                                  .machine = i & 1 ? EM_AARCH64 : EM_X86_64,
                                  .zts = i & 2};
        struct php_layout layout;

        assert_true(php_layout_table(&build, &layout));
        assert_int_equal(layout.build.version / 100, minors[i / 4]);
        assert_int_equal(layout.build.machine, build.machine);
        assert_int_equal(layout.build.zts, build.zts);
        assert_int_not_equal(layout.fcgi_hash_table, ABSENT);
        assert_int_not_equal(layout.apache_request_line, ABSENT);
    }
}

static uint32_t nearest_minor(uint32_t version, const char *skipped)
{
    struct php_build build = {.version = version, .machine = EM_X86_64};
    struct php_layout layout;

    setenv("PHPPERF_SKIP_TABLES", skipped, 1);
    bool found = php_layout_nearest_table(&build, &layout);
    unsetenv("PHPPERF_SKIP_TABLES");
    return found ? layout.build.version / 100 : 0;
}

static void the_nearest_table_is_of_the_same_major_version_and_the_older_of_two(void **state)
{
    struct php_build ancient = {.version = 50640, .machine = EM_X86_64};
    struct php_build foreign = {.version = 80200, .machine = EM_RISCV};
    struct php_layout layout;

    (void)state;
    assert_int_equal(nearest_minor(80299, ""), 802);
    assert_int_equal(nearest_minor(80299, "8.20,8"), 802);
    assert_int_equal(nearest_minor(80299, "8.2"), 801);
    assert_int_equal(nearest_minor(80299, "8.1, 8.2"), 803);
    assert_int_equal(nearest_minor(80000, "8.0"), 801);
    assert_int_equal(nearest_minor(80299, "all"), 0);
    assert_false(php_layout_table(&ancient, &layout));
    assert_false(php_layout_nearest_table(&foreign, &layout));
}

static void a_bad_file_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][3] = {
        {"phpperf-offsets", "other", "not an offsets file"},
        {"\"version\": 1", "\"version\": 2", "newer phpperf"},
        {"\"version\": 1", "\"version\": \"1\"", "\"version\" must be 1"},
        {"\"8.2.32\"", "8.2", "\"php\" must be"},
        {"\"8.2.32\"", "\"5.6.40\"", "\"php\" must be"},
        {"x86_64", "mips", "\"arch\" must be"},
        {"false", "0", "\"zts\" must be"},
        {"\"origin\":", "\"origin\": 1, \"x\":", "\"origin\" must be a string"},
        {"\"fields\"", "\"felds\"", "\"fields\" must be an object"},
        {"\"eg\":", "\"eg\": [], \"x\":", "\"eg\" must be an object"},
        {"\"current_execute_data\": 488, ", "", "eg.current_execute_data is missing"},
        {": 488", ": null", "eg.current_execute_data is missing"},
        {": 488", ": -8", "eg.current_execute_data must be a whole number"},
        {": 488", ": 488.5", "must be a whole number"},
        {": 488", ": \"488\"", "must be a whole number"},
        {": 488", ": 4294967784", "must be a whole number"},
        {": 488", ": 65536", "is 65536, but must be from 0 to 65535"},
        {": 488", ": 488, \"current_execute_data\": 496", "duplicate"},
        {": 488", ": 488,", "line 6"},
        {"\"size\": 80", "\"size\": 0", "frame.size is 0"},
        {"\"prev\": 48", "\"prev\": 76", "frame.prev is 76, which does not fit"},
        {"\"anon_class\": 4", "\"anon_class\": 5", "single bit"},
        {"\"include\": 73", "\"include\": 256", "from 0 to 255"},
        {"4294966287", "1", "outside string.type_mask"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct php_layout layout = {.frame_size = 1};
        struct error error;

        assert_int_equal(parse_edited(cases[i][0], cases[i][1], &layout, &error), -EINVAL);
        assert_says(&error, cases[i][2]);
        assert_int_equal(layout.frame_size, 1);
    }
}

static void an_unreadable_file_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"fixtures/none.json", "No such file"},
        {"fixtures", "Is a directory"},
        {"/dev/null", "empty"},
        {"/dev/zero", "limit of 256 KiB"},
    };
    struct php_layout layout;
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(php_layout_read_file(cases[i][0], &layout, &error) < 0);
        assert_says(&error, cases[i][0]);
        assert_says(&error, cases[i][1]);
    }
    assert_int_equal(php_layout_parse("\xff\xfe{\0}\0", 6, &layout, &error), -EINVAL);
    assert_says(&error, "UTF-16");
}

static void files_of_other_editors_and_releases_load(void **state)
{
    static const char *const cases[][2] = {
        {"{\n", "\xef\xbb\xbf{\r\n"},
        {"\"fields\": {", "\"later\": 1, \"fields\": {\"fiber\": {\"stack\": 8},"},
        {"\"gc\": {\"active\": 9},", ""},
        {"\"active\": 9", "\"active\": null"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct php_layout layout;

        assert_int_equal(parse_edited(cases[i][0], cases[i][1], &layout, NULL), 0);
        assert_int_equal(layout.func_filename, 152);
        assert_int_equal(layout.gc_active, i < 2 ? 9 : ABSENT);
    }
}

static void an_origin_is_made_clean_and_cut_between_characters(void **state)
{
    struct php_layout layout;
    struct buffer accents = {0};

    (void)state;
    assert_int_equal(parse_edited("\"origin\": \"", "\"origin\": \"\\u001b[2J", &layout, NULL), 0);
    assert_true(text_starts_with(layout.origin, "\\x1b[2J"));
    for (size_t i = 0; i < sizeof(layout.origin); i++)
        buffer_append_text(&accents, "\xc3\xa9");
    php_layout_set_origin(&layout, accents.data);
    assert_int_equal(strlen(layout.origin), sizeof(layout.origin) - 2);
    buffer_free(&accents);
}

static void the_walker_gets_zero_for_a_missing_flag_and_no_half_of_a_group(void **state)
{
    struct php_layout layout;
    struct zend_layout zend;

    (void)state;
    assert_int_equal(php_layout_read_file(STORED, &layout, NULL), 0);
    php_layout_to_zend(&layout, &zend);
    assert_int_equal(zend.call_generator, 1 << 24);
    assert_int_equal(zend.fcgi_hash_table, 8296);
    assert_int_equal(zend.apache_context_request, 8);

    layout.call_generator = layout.fcgi_bucket_val = layout.apache_request_line = ABSENT;
    layout.opcode_frameless_first = 204;
    php_layout_to_zend(&layout, &zend);
    assert_int_equal(zend.call_generator, 0);
    assert_int_equal(zend.fcgi_hash_table, ABSENT);
    assert_int_equal(zend.apache_context_request, ABSENT);
    assert_int_equal(zend.opcode_frameless_first, ABSENT);
}

static void versions_are_read_as_php_numbers_them(void **state)
{
    (void)state;
    assert_int_equal(php_version_id("8.2.32"), 80232);
    assert_int_equal(php_version_id("8.6.0RC1"), 80600);
    assert_int_equal(php_version_id("7.4.3-4ubuntu2"), 70403);
    assert_int_equal(php_version_id("8.2"), 0);
    assert_int_equal(php_version_id("8.-2.1"), 0);
    assert_int_equal(php_version_id("8.100.1"), 0);
    assert_int_equal(php_version_id(""), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_file_of_format_1_loads),
        cmocka_unit_test(each_table_is_embedded_under_its_name_as_we_would_write_it),
        cmocka_unit_test(every_supported_build_has_a_table),
        cmocka_unit_test(the_nearest_table_is_of_the_same_major_version_and_the_older_of_two),
        cmocka_unit_test(a_bad_file_is_refused_with_the_cause),
        cmocka_unit_test(an_unreadable_file_is_named),
        cmocka_unit_test(files_of_other_editors_and_releases_load),
        cmocka_unit_test(an_origin_is_made_clean_and_cut_between_characters),
        cmocka_unit_test(the_walker_gets_zero_for_a_missing_flag_and_no_half_of_a_group),
        cmocka_unit_test(versions_are_read_as_php_numbers_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
