#include "cmd/request_options.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/inputs.h"
#include "cmd/options.h"
#include "cmd/stream.h"

#define DEFAULT_ROWS 10
#define MAX_ROWS 1000
/* A line of JSON, or the file, should follow the end of its request closely. */
#define LATENCY_MS 50
/* A record has fields for these two. */
#define RECORD_LABELS (LABELS_ALL & ~(LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_THREAD)))

enum {
    OPTION_STATUS = 0x100,
    OPTION_TRACE_ID,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_JSON,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, .doc = "Print a line of JSON for each request, instead of tables"},
    {"output", 'o', "FILE", .doc = "Write a " REQUEST_FILE_ENDINGS " file; repeatable"},
    {"rows", 'n', "N", .doc = "List this many slow, failed and repeated ones (default 10)"},
    {"status", OPTION_STATUS, "CODE", .doc = "Keep only this status, such as 500 or 5xx"},
    {"trace-id", OPTION_TRACE_ID, "ID", .doc = "Keep only this trace id, or X-Request-Id"},
    {"since", OPTION_SINCE, "WHEN",
     .doc = "Keep what went on after WHEN: 1h (ago), 16:44, yesterday, '2026-03-01 14:05'"},
    {"until", OPTION_UNTIL, "WHEN", .doc = "Keep what began before WHEN"},
    {0},
};

/* A last operand that is a number is a PID, unless a file has that name. */
static bool are_paths(char **operands, int count)
{
    const char *last = operands[count - 1];
    return !text_to_long(last, 1, INT32_MAX, &(long){0}) || access(last, F_OK) == 0;
}

static void add_output(struct argp_state *state, struct request_files *files, const char *path)
{
    if (files->count == MAX_REQUEST_FILES)
        argp_error(state, "a run writes at most %d files", MAX_REQUEST_FILES);
    else if (!request_files_add(files, path))
        argp_error(state,
                   "-o takes a name that ends in " REQUEST_FILE_ENDINGS ", not '%s'; for a "
                   "profile, give a " REQFILE_ENDING " file to 'phpperf report'",
                   path);
}

static void check(struct argp_state *state, const struct requests_arguments *arguments)
{
    const struct request_choice *choice = &arguments->choice;
    const struct session_options *sampling = &arguments->sampling.options;
    if (choice->until_epoch_ns && choice->until_epoch_ns <= choice->since_epoch_ns)
        argp_error(state, "--until must be later than --since");
    if (arguments->paths && sampling->target.command)
        argp_error(state, "give files or -- COMMAND, not both");
    if (arguments->paths && arguments->sampling_option)
        argp_error(state,
                   "--%s is for watching a target, and '%s' is taken for a file; give one or "
                   "the other",
                   arguments->sampling_option, *arguments->paths);
    if (sampling->mode != MODE_WALL)
        argp_error(state, "requests are always watched in wall mode; leave out --mode");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct requests_arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->sampling;
        break;
    case OPTION_JSON:
        arguments->json = true;
        break;
    case 'o':
        add_output(state, &arguments->files, text);
        break;
    case 'n':
        arguments->rows = parse_number(state, "--rows", text, 1, MAX_ROWS);
        break;
    case OPTION_STATUS:
        if (!request_choice_parse_status(&arguments->choice, text))
            argp_error(state, "--status takes a code such as 500, or a class such as 5xx, not '%s'",
                       text);
        break;
    case OPTION_TRACE_ID:
        if (!*text)
            argp_error(state, "--trace-id takes a trace id or an X-Request-Id, not an empty text");
        arguments->choice.id = text;
        break;
    case OPTION_SINCE:
        arguments->choice.since_epoch_ns = parse_when(state, text);
        break;
    case OPTION_UNTIL:
        arguments->choice.until_epoch_ns = parse_when(state, text);
        break;
    case ARGP_KEY_ARGS:
        if (!are_paths(state->argv + state->next, state->argc - state->next))
            return ARGP_ERR_UNKNOWN;
        arguments->paths = state->argv + state->next;
        arguments->path_count = state->argc - state->next;
        break;
    case ARGP_KEY_END:
        check(state, arguments);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* The sampling commands' parser, which must not ask for a target beside files. */
static error_t parse_sampling_option(int key, char *text, struct argp_state *state)
{
    _Static_assert(offsetof(struct requests_arguments, sampling) == 0, "one pointer is to both");
    struct requests_arguments *arguments = state->input;
    for (const struct argp_option *option = sampling_argp.options; option->name || option->doc;
         option++)
        if (option->name && option->key == key && strcmp(option->name, "endpoint") != 0 &&
            strcmp(option->name, "slower-than") != 0)
            arguments->sampling_option = option->name;
    return key == ARGP_KEY_END && arguments->paths ? 0 : sampling_argp.parser(key, text, state);
}

void requests_parse(int argc, char **argv, struct requests_arguments *arguments)
{
    const struct argp target = {.options = sampling_argp.options,
                                .parser = parse_sampling_option,
                                .children = sampling_argp.children};
    const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "TARGET\nFILE|DIR...",
        .doc =
            "Lists each endpoint's requests, the slowest and the failed with their causes, and "
            "repeated calls. It watches a target, or reads .requests files or the agent's folder "
            "of them.",
        .children = (const struct argp_child[]){{.argp = &target}, {0}}};
    struct session_options *sampling = &arguments->sampling.options;
    *sampling = (struct session_options){.mode = MODE_WALL,
                                         .requests = true,
                                         .conditions = true,
                                         .lines = true,
                                         .labels = RECORD_LABELS,
                                         .latency_ms = LATENCY_MS,
                                         .endpoints.memory_ns = LIVE_ENDPOINT_MEMORY_NS};
    arguments->rows = DEFAULT_ROWS;
    sampling_parse(&argp, argc, argv, arguments, &arguments->sampling);
    arguments->choice.endpoint = sampling->endpoints.filter;
    arguments->choice.slower_than_ns = sampling->slower_than_ns;
    sampling->endpoints.filter = NULL;
    sampling->slower_than_ns = 0;
    arguments->files.is_live = !arguments->paths;
}
