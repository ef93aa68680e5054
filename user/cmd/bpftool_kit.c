/* phpperf bpftool-kit: writes what a host needs to sample one PHP with bpftool alone. */
#include <argp.h>

#include "base/log.h"
#include "cmd/command.h"
#include "cmd/options.h"
#include "kit/kit.h"

#define OPTION_PHP 256

struct arguments {
    const char *php, *folder;
    struct php_finder_options finder;
};

static const struct argp_option options[] = {
    {"php", OPTION_PHP, "BINARY", .doc = "A copy of the host's php, php-fpm or libphp"},
    {"output", 'o', "DIR", .doc = "Write the kit to DIR"},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_PHP)
        arguments->php = value;
    else if (key == 'o')
        arguments->folder = value;
    else if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->finder;
    else if (key == ARGP_KEY_END && !(arguments->php && arguments->folder))
        argp_error(state, "give --php BINARY and -o DIR");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static int write_kit(const struct arguments *arguments, struct error *error)
{
    struct php_finder *finder;
    const struct php_runtime *runtime;
    int status = php_finder_new(&arguments->finder, &finder, error);
    if (status < 0)
        return status;
    status = php_find_in_file(finder, arguments->php, &runtime, error);
    if (status == 0)
        status = kit_write(runtime, arguments->folder, error);
    if (status == 0)
        log_note("wrote a kit for PHP %s, with the layout from %s; copy it to the host, and run "
                 "'sh %s/capture PID SECONDS' as root",
                 runtime->version, runtime->layout_source, arguments->folder);
    php_finder_free(finder);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &layout_argp}, {0}};
    static const struct argp parser = {
        options, parse_option, "--php BINARY -o DIR", .children = children,
        .doc =
            "Writes BPF objects and a script that sample one PHP binary, on a host that has only "
            "bpftool, sh, awk and coreutils."};
    struct arguments arguments = {0};
    struct error error;
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    int status = write_kit(&arguments, &error);
    if (status < 0)
        log_error("%s", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_bpftool_kit = {
    .name = "bpftool-kit", .summary = "write a kit that samples with bpftool alone", .run = run};
