#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/sampling.h"
#include "output/snapshot.h"
#include "output/suspended.h"
#include "sink/fibers.h"
#include "sink/oneshot.h"
#include "sink/usage.h"
#include "sink/variables.h"

#define UNASKED_MEMORY_ROWS 5

enum {
    OPTION_JSON = 0x100,
    OPTION_FIBERS,
    OPTION_MEMORY,
    OPTION_ARGS,
    OPTION_LOCALS,
    OPTION_VAR
};

struct oneshot_command {
    struct sampling sampling;
    struct oneshot_options oneshot;
    bool json, memory;
};

static const struct argp_option option_table[] = {
    {"json", OPTION_JSON, .doc = "Print JSON"},
    {"memory", OPTION_MEMORY, .doc = "List every process's memory usage, peak and limit"},
    {"fibers", OPTION_FIBERS, .doc = "Add the stacks of suspended fibers and generators"},
    {"args", OPTION_ARGS, .doc = "Add the arguments of a waiting thread's calls"},
    {"locals", OPTION_LOCALS, .doc = "Add the variables of each frame"},
    {"var", OPTION_VAR, "VARIABLE", .doc = VARIABLE_HELP},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct oneshot_command *command = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &command->sampling;
        break;
    case OPTION_JSON:
        command->json = true;
        break;
    case OPTION_MEMORY:
        command->memory = true;
        break;
    case OPTION_FIBERS:
        command->oneshot.fibers = true;
        break;
    case OPTION_ARGS:
        command->oneshot.arguments = true;
        break;
    case OPTION_LOCALS:
        command->sampling.options.variables.has_locals = true;
        break;
    case OPTION_VAR:
        sampling_add_variable(&command->sampling, "--var", text, state);
        break;
    case ARGP_KEY_END:
        if (command->sampling.options.target.command || command->sampling.stats_path ||
            command->sampling.options.limit || command->sampling.options.limits)
            argp_error(state, "oneshot looks once at what already runs; for -- COMMAND, --limit, "
                              "--limits and --stats use 'phpperf trace' or 'phpperf record'");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp oneshot_argp = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "PID\nDEBUGINFO PID\n--all",
    .doc = "Prints what each PHP thread is doing now, without stopping it. --mode cpu shows only "
           "running threads, --mode offcpu only waiting ones, --slower-than only old requests.",
    .children = (const struct argp_child[]){{.argp = &sampling_argp}, {0}}};

static int run(int argc, char **argv)
{
    static struct oneshot_command command = {
        .sampling.options = {.mode = MODE_WALL,
                             .hz = ONESHOT_HZ,
                             .lines = true,
                             .labels = LABELS_ALL},
    };
    struct session_options *options = &command.sampling.options;
    sampling_parse(&oneshot_argp, argc, argv, &command, &command.sampling);
    oneshot_take_options(&command.oneshot, options);
    struct session *session = sampling_start(&command.sampling);
    if (!session)
        return EXIT_FAILURE;

    struct snapshot snapshot;
    oneshot_run(session, &command.oneshot, &snapshot);
    if (command.oneshot.fibers || variables_are_elsewhere(&snapshot))
        fibers_add(session, &command.oneshot, &snapshot);
    /* A program that reads the text gets no more than it asks for. */
    if (command.memory || command.json || isatty(STDOUT_FILENO))
        usage_read_all(session_tracker(session), &snapshot.memory);
    snapshot.memory_rows = command.memory ? SIZE_MAX : UNASKED_MEMORY_ROWS;
    snapshot_write(stdout, &snapshot, command.json);
    if (command.oneshot.fibers && snapshot.threads.count)
        suspended_warn(&snapshot.suspended);
    int status = snapshot.missed && !snapshot.threads.count ? EXIT_FAILURE : EXIT_SUCCESS;
    if (snapshot.missed)
        log_warning("%zu thread%s neither ran nor held still for long enough to be read; try again",
                    snapshot.missed, text_plural(snapshot.missed));
    else if (!snapshot.threads.count && !snapshot.idle)
        log_note("no PHP thread to show");
    size_t running = 0;
    ARRAY_FOR_EACH (thread, snapshot.threads)
        running += !strcmp(thread->state, "running");
    if (command.oneshot.arguments && running)
        log_note(
            "--args shows nothing of %zu running thread%s, whose arguments change as they are read",
            running, text_plural(running));
    if (fflush(stdout) != 0) {
        log_error("cannot write the output: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    snapshot_free(&snapshot);
    sampling_discard(&command.sampling, session);
    return status;
}

const struct command command_oneshot = {"oneshot", "print what each PHP thread is doing now", run};
