/* phpperf offsets: prints the layout of one PHP, for --offsets. */
#include <argp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/outfile.h"
#include "base/text.h"
#include "binfile/debugfile.h"
#include "binfile/symbols.h"
#include "cmd/command.h"
#include "cmd/options.h"
#include "kit/kit.h"
#include "php/layout.h"
#include "php/runtime.h"

#define DEFAULT_PINS "/sys/fs/bpf/phpperf"

enum {
    OPTION_HEADERS = 256,
    OPTION_PHP_VERSION,
    OPTION_ZTS,
    OPTION_PINNED,
    OPTION_ORIGIN
};

struct arguments {
    const char *path, *output, *origin, *pinned;
    long pid;
    bool headers, for_bpftool;
    struct php_finder_options finder;
    struct php_build build; /* of a debug file */
};

static const struct argp_option options[] = {
    {"pid", 'p', "PID", .doc = "Use the PHP that this process runs"},
    {"headers", OPTION_HEADERS,
     .doc = "Compile the headers in DIR with $CC and $CFLAGS; without DIR, ask php-config"},
    {"output", 'o', "FILE", .doc = "Write to FILE, not to stdout"},
    {"format", 'f', "FORMAT",
     .doc = "json, or bpftool: the command that loads it into a pinned map"},
    {"pinned", OPTION_PINNED, "DIR", .doc = "Where that object is pinned (" DEFAULT_PINS ")"},
    {"origin", OPTION_ORIGIN, "TEXT", .doc = "Record TEXT as where the layout came from"},
    {"php-version", OPTION_PHP_VERSION, "X.Y.Z",
     .doc = "A debug file's version, which it does not say"},
    {"zts", OPTION_ZTS, .doc = "A dwz supplement is of a ZTS build"},
    {0},
};

static void check_arguments(const struct arguments *arguments, const struct argp_state *state)
{
    if (!arguments->path && !arguments->pid && !arguments->headers)
        argp_error(state, "give a PHP binary, a debug file, -p PID or --headers");
    if (arguments->pid && (arguments->path || arguments->headers))
        argp_error(state, "give only one of a file, -p PID and --headers");
    if (arguments->headers && arguments->finder.debuginfo)
        argp_error(state, "--debuginfo goes with a binary or -p PID, not with --headers");
    if ((arguments->headers || arguments->pid) &&
        (arguments->build.version || arguments->build.zts))
        argp_error(state, "--php-version and --zts go only with a debug file");
    if (arguments->for_bpftool && (arguments->headers || arguments->build.version ||
                                   arguments->build.zts || arguments->origin))
        argp_error(state, "--format bpftool holds a binary's addresses: give just it, or -p PID");
    if (arguments->pinned && !arguments->for_bpftool)
        argp_error(state, "--pinned goes with --format bpftool");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->finder;
        break;
    case 'p':
        if (arguments->pid || !text_to_long(value, 1, INT_MAX, &arguments->pid))
            argp_error(state, "-p takes one process id, such as 1234");
        break;
    case 'o':
        arguments->output = value;
        break;
    case 'f':
        arguments->for_bpftool = !strcmp(value, "bpftool");
        if (!arguments->for_bpftool && strcmp(value, "json") != 0)
            argp_error(state, "--format takes json or bpftool");
        break;
    case OPTION_PINNED:
        arguments->pinned = value;
        break;
    case OPTION_HEADERS:
        arguments->headers = true;
        break;
    case OPTION_ORIGIN:
        arguments->origin = value;
        break;
    case OPTION_PHP_VERSION:
        arguments->build.version = php_version_id(value);
        if (arguments->build.version < PHP_OLDEST_VERSION)
            argp_error(state, "--php-version takes a version from 7.0.0 on, such as 8.2.32");
        break;
    case OPTION_ZTS:
        arguments->build.zts = true;
        break;
    case ARGP_KEY_ARG:
        if (arguments->path)
            argp_error(state, "give one file or folder");
        arguments->path = value;
        break;
    case ARGP_KEY_END:
        check_arguments(arguments, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static int from_installed_headers(struct php_layout *layout, struct error *error)
{
    char folder[PATH_MAX] = "";
    // NOLINTNEXTLINE(cert-env33-c): a fixed command
    FILE *answer = popen("php-config --include-dir 2>/dev/null", "re");

    if (answer && fgets(folder, sizeof(folder), answer))
        folder[strcspn(folder, "\n")] = '\0';
    if (!answer || pclose(answer) != 0 || !folder[0])
        return FAIL(error, ENOENT,
                    "cannot run php-config; install PHP's headers (php-dev or php-devel), or name "
                    "their folder with --headers DIR");
    return php_layout_from_headers(folder, layout, error);
}

/* The layout that `phpperf record` would use. With `commands`, in bpftool's terms too. */
static int from_runtime(const struct arguments *arguments, struct php_layout *layout,
                        struct buffer *commands, struct error *error)
{
    struct php_finder *finder;
    struct php_process process;
    int status = php_finder_new(&arguments->finder, &finder, error);

    if (status < 0)
        return status;
    status = arguments->pid ? php_find_in_process(finder, (pid_t)arguments->pid, &process, error)
                            : php_find_in_file(finder, arguments->path, &process.runtime, error);
    if (status == 0) {
        *layout = process.runtime->layout;
        if (commands)
            kit_append_pinned_update(
                process.runtime, arguments->pinned ? arguments->pinned : DEFAULT_PINS, commands);
        log_note("the layout of PHP %s is from %s", process.runtime->version,
                 process.runtime->layout_source);
    }
    php_finder_free(finder);
    return status;
}

static int from_debug_file(const struct arguments *arguments, struct binfile *file,
                           struct php_layout *layout, struct error *error)
{
    struct debug_search search = {.supplement = arguments->finder.debuginfo,
                                  .debuginfod = arguments->finder.debuginfod};
    struct php_build build = arguments->build;
    struct debug_dwarf dwarf;
    char name[PHP_BUILD_NAME_SIZE];
    int status = debug_dwarf_open(file, &search, &dwarf, error);

    if (status < 0)
        return status;
    build.machine = file->header.e_machine;
    build.zts |= binfile_symbol(file, "executor_globals_id").name != NULL;
    status = php_layout_from_dwarf(dwarf.dwarf, &build, file->name, layout, error);
    debug_dwarf_close(&dwarf);
    if (status < 0)
        error_prefix(error, "%s", file->name);
    else if (!build.version)
        log_note("a debug file names no version, and this one looks like %s; if it is not, give "
                 "--php-version",
                 php_build_name(&layout->build, name));
    return status;
}

static int from_file(const struct arguments *arguments, struct php_layout *layout,
                     struct error *error)
{
    struct binfile *file;
    int status = binfile_open_path(arguments->path, &file, error);

    if (status < 0)
        return status;
    if (!binfile_section(file, ".text") && binfile_section(file, ".debug_info"))
        status = from_debug_file(arguments, file, layout, error);
    else if (arguments->build.version || arguments->build.zts)
        status = FAIL(error, EINVAL, "%s is not a debug file; leave out --php-version and --zts",
                      arguments->path);
    else
        status = from_runtime(arguments, layout, NULL, error);
    binfile_close(file);
    return status;
}

static int print_layout(const struct arguments *arguments, struct error *error)
{
    struct php_layout layout;
    struct buffer text = {0};
    int status;

    if (arguments->headers && arguments->path)
        status = php_layout_from_headers(arguments->path, &layout, error);
    else if (arguments->headers)
        status = from_installed_headers(&layout, error);
    else if (arguments->pid || arguments->for_bpftool)
        status = from_runtime(arguments, &layout, arguments->for_bpftool ? &text : NULL, error);
    else
        status = from_file(arguments, &layout, error);
    if (status < 0)
        return status;
    if (arguments->origin)
        php_layout_set_origin(&layout, arguments->origin);
    if (!arguments->for_bpftool)
        php_layout_to_json(&layout, &text);
    status = outfile_write(arguments->output, text.data, text.size, error);
    buffer_free(&text);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &debuginfo_argp}, {0}};
    static const struct argp parser = {
        options, parse_option, "BINARY\nDEBUGINFO\n-p PID\n--headers [DIR]", .children = children,
        .doc = "Prints where one build of PHP keeps things, as JSON that --offsets FILE loads."};
    struct arguments arguments = {.output = "-"};
    struct error error;

    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    if (print_layout(&arguments, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.text);
    return EXIT_FAILURE;
}

const struct command command_offsets = {
    .name = "offsets", .summary = "print a PHP build's layout as JSON", .run = run};
