#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/outfile.h"
#include "cmd/command.h"
#include "cmd/inputs.h"
#include "rebase/rebase.h"
#include "rebase/symbol_copy.h"

enum {
    OPTION_LOAD_ADDRESS = 0x4200,
    OPTION_COPY_BINARY
};

struct arguments {
    const char *profile, *binary, *output, *copy;
    size_t max_size;
    struct rebase_options options;
};

static const struct argp_option options[] = {
    {"output", 'o', "FILE",
     .doc = "Write to FILE, which may be PROFILE (default: standard output)"},
    {"load-address", OPTION_LOAD_ADDRESS, "HEX",
     .doc = "Where BINARY's first segment was, as in its first line in /proc/PID/maps; for a "
            "profile that "
            "has no mapping of it"},
    {"copy-binary", OPTION_COPY_BINARY, "FILE",
     .doc =
         "Write a copy of BINARY that pprof can disassemble even if it is stripped, and point the "
         "profile at it"},
    {0},
};

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)text[0]) && !errno && !*end && *address % REBASE_PAGE_SIZE == 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->max_size;
        return 0;
    case 'o':
        arguments->output = argument;
        return 0;
    case OPTION_LOAD_ADDRESS:
        arguments->options.has_load_address = true;
        if (!parse_address(argument, &arguments->options.load_address))
            argp_error(state, "'%s' is not the start of a page in hex, such as 0x55d0c8a00000",
                       argument);
        return 0;
    case OPTION_COPY_BINARY:
        arguments->copy = argument;
        return 0;
    case ARGP_KEY_ARG:
        *(state->arg_num ? &arguments->binary : &arguments->profile) = argument;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 2)
            argp_error(state, "give one pprof file and one binary");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {{.argp = &max_size_argp}, {0}};

static const struct argp parser = {
    options, parse_option, "PROFILE BINARY",
    .doc = "Turns the run-time addresses of BINARY in any pprof file into link-time ones, so that "
           "pprof's "
           "Source and Disassemble views work for a position-independent program or a library.",
    .children = children};

static void print_outcome(const struct rebase_outcome *outcome)
{
    static const char *const bases[] = {
        [REBASE_BY_MAPPINGS] = "the profile's mappings",
        [REBASE_BY_SYMBOLS] = "the binary's symbols",
        [REBASE_BY_LOAD_ADDRESS] = "--load-address",
    };
    if (outcome->moved)
        log_note("moved %zu of %zu locations to link-time addresses, going by %s", outcome->moved,
                 outcome->locations, bases[outcome->basis]);
    else
        log_note("no address of the binary needed to move, going by %s", bases[outcome->basis]);
}

static int read_profile(const struct arguments *arguments, struct pprof_file *profile,
                        struct error *error)
{
    struct buffer content = {0};
    int result = input_load(arguments->profile, arguments->max_size, &content, error);
    if (result == 0) {
        result = pprof_file_decode(profile, &content, arguments->max_size, error);
        if (result < 0)
            input_explain(arguments->profile, result, error);
    }
    buffer_free(&content);
    return result;
}

static int write_copy(const struct binfile *binary, const char *path, struct error *error)
{
    struct stat source, target;
    if (fstat(binary->fd, &source) == 0 && stat(path, &target) == 0 &&
        source.st_dev == target.st_dev && source.st_ino == target.st_ino)
        return FAIL(error, EINVAL, "%s is the binary itself; give --copy-binary a new name", path);
    struct buffer copy = {0};
    int result = symbol_copy_make(binary, &copy, error);
    if (result == 0)
        result = outfile_write(path, copy.data, copy.size, error);
    buffer_free(&copy);
    return result;
}

static char *absolute_path(const char *path)
{
    char *folder = path[0] == '/' ? NULL : get_current_dir_name();
    char *absolute = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    free(folder);
    return absolute;
}

static int rebase_into(struct outfile *output, const struct arguments *arguments,
                       struct error *error)
{
    struct binfile *binary = NULL;
    struct pprof_file profile = {0};
    struct rebase_outcome outcome;
    struct buffer gzipped = {0};
    int result = binfile_open_path(arguments->binary, &binary, error);
    if (result == 0)
        result = read_profile(arguments, &profile, error);
    if (result == 0)
        result = rebase(&profile, binary, &arguments->options, &outcome, error);
    if (result == 0 && arguments->copy)
        result = write_copy(binary, arguments->copy, error);
    if (result == 0) {
        pprof_file_encode(&profile, &gzipped);
        fwrite(gzipped.data, 1, gzipped.size, output->stream);
        result = outfile_commit(output, error);
    }
    if (result == 0)
        print_outcome(&outcome);
    buffer_free(&gzipped);
    pprof_file_free(&profile);
    binfile_close(binary);
    return result;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {.output = "-"};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);

    char *copy_path = arguments.copy ? absolute_path(arguments.copy) : NULL;
    arguments.options.new_path = copy_path;
    struct error error;
    struct outfile output;
    int result = outfile_open(&output, arguments.output, &error);
    if (result == 0 && isatty(fileno(output.stream)))
        result = FAIL(&error, EINVAL, "a terminal cannot show a pprof file; give -o FILE.pb.gz");
    if (result == 0)
        result = rebase_into(&output, &arguments, &error);
    if (result < 0)
        log_error("%s", error.text);
    outfile_discard(&output);
    free(copy_path);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_rebase = {
    .name = "rebase",
    .summary = "give a pprof file link-time addresses, for pprof's Disassemble view",
    .run = run};
