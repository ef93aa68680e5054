#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/config.h"
#include "base/alloc.h"

#define AGENT "version = 1\n[agent]\n"
#define RECEIVER "version = 1\n[parca]\nurl = http://127.0.0.1:1\n"
/* Where load() puts the file. */
#define FD 100
#define PATH "/proc/self/fd/100"

static const char good[] = AGENT "interval = 30s\n"
                                 "cpu_budget = 0.5%\n"
                                 "route = /users/{name}\n"
                                 "[labels]\n"
                                 "region = Zürich\n"
                                 "[services]\n"
                                 "shop = script /srv/my shop/*\n"
                                 "[folder]\n"
                                 "max_size = 1.5GB\n"
                                 "[parca]\n"
                                 "url = http://127.0.0.1:7070/#fragment\n";

/* What --check prints, or NULL. */
static char *load(const char *text, size_t size, struct error *error)
{
    int fd = memfd_create("agent.conf", MFD_CLOEXEC);
    assert_int_equal(write(fd, text, size), size);
    assert_int_equal(dup2(fd, FD), FD);
    close(fd);
    struct agent_config *config;
    if (config_load(&(struct config_source){.path = PATH}, &config, error) < 0)
        return NULL;
    char *printed = NULL;
    FILE *out = open_memstream(&printed, &size);
    config_print(config, out);
    fclose(out);
    config_free(config);
    return printed;
}

static void assert_reads_the_same_with(const char *old, const char *new)
{
    struct buffer variant = {0};
    const char *rest = good;
    for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
        buffer_printf(&variant, "%.*s%s", (int)(found - rest), rest, new);
    assert_ptr_not_equal(rest, good);
    buffer_append_text(&variant, rest);
    struct error error;
    char *expected = load(good, strlen(good), &error);
    char *printed = load(variant.data, variant.size, &error);
    assert_non_null(expected);
    assert_string_equal(printed ? printed : error.text, expected);
    free(expected);
    free(printed);
    buffer_free(&variant);
}

static void the_same_file_as_people_type_it(void **state)
{
    (void)state;
    char *comments = xasprintf("  # why\n; %10000s\n", "long");
    const char *const changes[][2] = {
        {"version", "\ufeffversion"},
        {"\n", "\r\n"},
        {"\n", "\r"},
        {"fragment\n", "fragment"},
        {"\n", " \t\n\n    "},
        {"\n", comments},
        {" = ", "="},
        {" = ", "\u00a0:\t"},
        {"= 1\n", "= \"1\"\n"},
        {"script /srv/my shop/*", "\"script /srv/my shop/*\""},
        {"Zürich", "'Zürich'"},
        {"[agent]", "[ Agent ]"},
        {"interval", "INTERVAL"},
        {"30s", "0.5 m"},
        {"1.5GB", "1536 MiB"},
        {"0.5%", ".50 %"},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        assert_reads_the_same_with(changes[i][0], changes[i][1]);
    free(comments);
}

static void assert_refused(const char *text, size_t size, int line, const char *message)
{
    struct error error;
    assert_null(load(text, size, &error));
    char *place = xasprintf(PATH ":%d: ", line);
    if (!strstr(error.text, place) || !strstr(error.text, message))
        fail_msg("'%s' lacks '%s' or '%s'", error.text, place, message);
    assert_null(strstr(error.text, "hunter2"));
    assert_null(strchr(error.text, '\x1b'));
    free(place);
}

#define REFUSED(text, line, message) assert_refused(text, sizeof(text) - 1, line, message)

static void errors_of_syntax_name_the_line(void **state)
{
    (void)state;
    REFUSED("", 1, "must start with the line 'version = 1'");
    REFUSED("# hello\n[agent]\n", 2, "must start with the line");
    REFUSED("version = 2\n", 1, "reads version 1 of the file, not 2");
    REFUSED("version = 1\nrate = 5\n", 2, "after a heading");
    REFUSED(AGENT "\n[agnet]\n", 4, "[agent]");
    REFUSED(AGENT "rate\nrate = x\n", 3, "expected 'name = value'");
    REFUSED(AGENT "host = \"a\n", 3, "quotes");
    REFUSED("\xff\xfev\0e\0r\0", 1, "save the file as UTF-8");
    char *too_long = xasprintf(AGENT "host = %05000d\n", 0);
    assert_refused(too_long, strlen(too_long), 3, "bytes long");
    free(too_long);
}

static void bad_settings_name_the_line(void **state)
{
    (void)state;
    REFUSED(AGENT "rtae = 5\n", 3, "no setting 'rtae'; it has interval, rate");
    REFUSED(AGENT "rate = 5\nRate = 6\n", 4, "set on line 3 too");
    REFUSED(AGENT "rate = 0\n", 3, "from 1 to 10000, not '0'");
    REFUSED(AGENT "max_endpoints = none\n", 3, "from 0 to 2000");
    REFUSED(AGENT "rate =\n", 3, "no value");
    REFUSED(AGENT "interval = 1,5s\n", 3, "such as 15s");
    REFUSED(AGENT "cpu_budget = 0.5\n", 3, "percent sign");
    REFUSED(AGENT "mode = offcpu\n", 3, "cpu, or wall");
    REFUSED(AGENT "metrics = 9464\n", 3, "127.0.0.1:9464");
    REFUSED(AGENT "host = \x1b[2J\n", 3, "control characters");
    REFUSED(AGENT "[labels]\nmy-label = 1\n", 4, "letters, digits and _");
    REFUSED(AGENT "[labels]\nendpoint = 1\n", 4, "sets the label 'endpoint' itself");
    REFUSED(AGENT "[labels]\na = 1\nb = 1\nb = 2\n", 6, "set on line 5 too");
    REFUSED(AGENT "[services]\nshop = /srv/shop\n", 4, "shop = pool shop-*");
    struct buffer labels = {0};
    buffer_append_text(&labels, AGENT "[labels]\n");
    for (int i = 0; i < 17; i++)
        buffer_printf(&labels, "l%d = 1\n", i);
    assert_refused(labels.data, labels.size, 20, "more than 16");
    buffer_free(&labels);
}

static void bad_receivers_name_the_line_and_no_secret(void **state)
{
    (void)state;
    REFUSED(AGENT "[otlp]\n", 3, "no url");
    REFUSED(AGENT "[otlp]\nurl = collector:4318\n", 4, "http://HOST:PORT");
    REFUSED(AGENT "[otlp]\nurl = http://127.0.0.1:99999\n", 4, "host and port");
    REFUSED(AGENT "[otlp]\nurl = http://me:hunter2@127.0.0.1\n", 4, "password_file");
    REFUSED(RECEIVER "password = hunter2\n", 4, "password_file");
    REFUSED(RECEIVER "token_file = hunter2\n", 4, "No such file");
    REFUSED(RECEIVER "token_env = hunter2\n", 4, "not set");
    REFUSED(RECEIVER "token_file = " PATH "\n", 4, "not one line");
    REFUSED(RECEIVER "token_file = a\ntoken_env = B\n", 5, "keep one");
    REFUSED(RECEIVER "password_env = PATH\n", 4, "needs a user");
    REFUSED(RECEIVER "user = me\n", 4, "needs password_file");
    REFUSED(RECEIVER "ca_file = " PATH "\n", 4, "no certificate");
}

static void printing_hides_what_may_be_secret(void **state)
{
    (void)state;
    const char text[] = AGENT "[otlp]\nurl = http://127.0.0.1:1/?key=hunter2\n"
                              "proxy = http://me:hunter2@127.0.0.1:2\n";
    char *printed = load(text, strlen(text), NULL);
    assert_non_null(printed);
    assert_non_null(
        strstr(printed, "url = http://127.0.0.1:1/?[secret]\nproxy = [secret]@127.0.0.1:2\n"));
    free(printed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_file_as_people_type_it),
        cmocka_unit_test(errors_of_syntax_name_the_line),
        cmocka_unit_test(bad_settings_name_the_line),
        cmocka_unit_test(bad_receivers_name_the_line_and_no_secret),
        cmocka_unit_test(printing_hides_what_may_be_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
