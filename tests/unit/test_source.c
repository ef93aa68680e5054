#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/outfile.h"
#include "output/source.h"

#define SOME_USER 4321
#define TEXT_OF(number) #number
#define DECIMAL(number) TEXT_OF(number)

static char folder[] = "/tmp/phpperf-source-XXXXXX";
static const char path[] = "a.php";

static int enter_folder(void **state)
{
    (void)state;
    unsetenv("SUDO_UID");
    return !mkdtemp(folder) || chmod(folder, 0755) || chdir(folder);
}

static int remove_folder(void **state)
{
    (void)state;
    return rmdir(folder);
}

static int remove_file(void **state)
{
    (void)state;
    unsetenv("SUDO_UID");
    return unlink(path);
}

static void make_file(const char *text, mode_t mode)
{
    assert_int_equal(outfile_write(path, text, strlen(text), NULL), 0);
    assert_int_equal(chmod(path, mode), 0);
}

static int read_result(void)
{
    struct source source;
    int result = source_read(&source, path, NULL);
    assert_int_equal(source.lines.count == 0, result < 0);
    source_free(&source);
    return result;
}

static void test_lines_are_clean_text(void **state)
{
    (void)state;
    make_file("<?php\r\n\n\ta\tb\x1b\nlast", 0644);
    struct source source;
    assert_int_equal(source_read(&source, path, NULL), 0);
    const char *expected[] = {"<?php", "", "    a   b\\x1b", "last"};
    assert_int_equal(source.lines.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(source.lines.items[i], expected[i]);
    source_free(&source);
}

static void test_only_php_of_bounded_size_is_read(void **state)
{
    (void)state;
    make_file("password=secret\n", 0644);
    assert_int_equal(read_result(), -ENOEXEC);
    make_file("<?php\n", 0644);
    assert_int_equal(truncate(path, MAX_SOURCE_BYTES + 1), 0);
    assert_int_equal(read_result(), -EFBIG);
}

static void test_a_pipe_is_refused_without_waiting(void **state)
{
    (void)state;
    assert_int_equal(mkfifo(path, 0644), 0);
    assert_int_equal(read_result(), -EINVAL);
}

static void test_root_reads_with_the_rights_of_its_caller(void **state)
{
    (void)state;
    make_file("<?php\n", 0640);
    if (geteuid() != 0) {
        print_message("only root has rights to give up\n");
        skip();
    }
    assert_int_equal(read_result(), -EACCES);
    setenv("SUDO_UID", DECIMAL(SOME_USER), 1);
    setenv("SUDO_GID", DECIMAL(SOME_USER), 1);
    assert_int_equal(read_result(), -EACCES);
    /* Only root can do this, so it shows too that root's rights came back. */
    assert_int_equal(chown(path, SOME_USER, 0), 0);
    assert_int_equal(read_result(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_lines_are_clean_text, remove_file),
        cmocka_unit_test_teardown(test_only_php_of_bounded_size_is_read, remove_file),
        cmocka_unit_test_teardown(test_a_pipe_is_refused_without_waiting, remove_file),
        cmocka_unit_test_teardown(test_root_reads_with_the_rights_of_its_caller, remove_file),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
