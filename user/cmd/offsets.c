/* phpperf offsets: prints the layout of one PHP, for --offsets. */
#include <argp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/outfile.h"
#include "base/text.h"
#include "cmd/command.h"
#include "php/layout.h"

enum {
    OPTION_HEADERS = 256,
    OPTION_ORIGIN
};

struct arguments {
    const char *path, *output, *origin;
    bool headers;
};

static const struct argp_option options[] = {
    {"headers", OPTION_HEADERS, NULL, 0, "Compile PHP's headers with $CC and $CFLAGS"},
    {"origin", OPTION_ORIGIN, "TEXT", 0, "Record TEXT as where the layout came from"},
    {"output", 'o', "FILE", 0, "Write to FILE, not to stdout"},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    switch (key) {
    case OPTION_HEADERS:
        arguments->headers = true;
        return 0;
    case OPTION_ORIGIN:
        arguments->origin = value;
        return 0;
    case 'o':
        arguments->output = value;
        return 0;
    case ARGP_KEY_ARG:
        if (arguments->path)
            argp_error(state, "give one file or folder");
        arguments->path = value;
        return 0;
    case ARGP_KEY_END:
        if (!arguments->path || !arguments->headers)
            argp_error(state, "give --headers DIR");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int run(int argc, char **argv)
{
    static const struct argp parser = {options, parse_option, "--headers DIR",
                                       "Prints where one build of PHP keeps things, as JSON."};
    struct arguments arguments = {.output = "-"};
    struct php_layout layout;
    struct buffer json = {0};
    struct error error;

    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    int status = php_layout_from_headers(arguments.path, &layout, &error);
    if (status == 0) {
        if (arguments.origin)
            php_layout_set_origin(&layout, arguments.origin);
        php_layout_to_json(&layout, &json);
        status = outfile_write(arguments.output, json.data, json.size, &error);
    }
    buffer_free(&json);
    if (status < 0)
        log_error("%s", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_offsets = {"offsets", "print a PHP build's layout as JSON", run};
