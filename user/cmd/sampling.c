#include "cmd/sampling.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/hints.h"
#include "cmd/options.h"
#include "cmd/summary.h"
#include "rule/rule_files.h"

#define MAX_PROCESSES 1048576
#define MAX_ENDPOINTS 100000
#define MAX_MARKERS 100000
#define HINT_AFTER_NS (3 * NS_PER_S)

enum {
    OPTION_ALL = 0x200,
    OPTION_CGROUP,
    OPTION_MATCH,
    OPTION_LIMIT,
    OPTION_MODE,
    OPTION_NATIVE,
    OPTION_MAX_DEPTH,
    OPTION_MAX_PROCESSES,
    OPTION_ENDPOINT,
    OPTION_ROUTE,
    OPTION_MAX_ENDPOINTS,
    OPTION_SLOWER_THAN,
    OPTION_PINNED,
    OPTION_STATS,
    OPTION_CALLS,
    OPTION_RULES,
    OPTION_MAX_MARKERS,
    OPTION_NO_PROBES,
    OPTION_JOBS,
    OPTION_LIMITS,
};

static const struct argp_option option_table[] = {
    {.doc = "Target (also PID, DEBUGINFO PID, or -- COMMAND...):", .group = 1},
    {"pid", 'p', "PID", .doc = "This process and its descendants, present and future; repeatable"},
    {"all", OPTION_ALL, .doc = "Every PHP process, in any container"},
    {"cgroup", OPTION_CGROUP, "PATH", .doc = "Every PHP process in this cgroup or below it"},
    {"match", OPTION_MATCH, "PATTERN",
     .doc = "Every PHP process, present and future, whose command line fits, as for pgrep -f"},
    {.doc = "Sampling:", .group = 2},
    {"frequency", 'F', "HZ", .doc = "Samples a second on each CPU, up to 10000 (default 99)"},
    {"duration", 'd', "TIME", .doc = "Stop after this long, such as 30s (default: at Ctrl-C)"},
    {"limit", OPTION_LIMIT, "N", .doc = "Stop after N samples"},
    {"mode", OPTION_MODE, "MODE",
     .doc = "cpu (default), wall for waiting too, offcpu, or memory for what grew PHP's heap"},
    {"native", OPTION_NATIVE, .doc = "Add the C and kernel frames under the PHP leaf"},
    {"max-depth", OPTION_MAX_DEPTH, "N", .doc = "Keep both ends of deeper stacks (default 1024)"},
    {"max-processes", OPTION_MAX_PROCESSES, "N", .doc = "Follow this many at most (default 16384)"},
    {"pinned", OPTION_PINNED, "DIR", .doc = "Use the programs and maps that bpftool pinned here"},
    {"stats", OPTION_STATS, "FILE", .doc = "Write the tally as JSON"},
    {.doc = "Requests:", .group = 3},
    {"endpoint", OPTION_ENDPOINT, "PATTERN", .doc = "Keep only endpoints such as 'GET /orders/*'"},
    {"slower-than", OPTION_SLOWER_THAN, "TIME", .doc = "Keep only requests that took this long"},
    {"route", OPTION_ROUTE, "PATTERN",
     .doc = "Make one endpoint of '/users/{name}', or split by '/?action=*'; repeatable"},
    {"jobs", OPTION_JOBS, .doc = "Take jobs for requests, even those inside a request"},
    {"max-endpoints", OPTION_MAX_ENDPOINTS, "N", .doc = "Put further ones together (default 200)"},
    {"limits", OPTION_LIMITS, .doc = "Print the stacks at which PHP ran out of memory or time"},
    {.doc = "Calls:", .group = 3},
    {"calls", OPTION_CALLS, .doc = "Say which query, URL, key or hook, and count the calls"},
    {"rules", OPTION_RULES, "FILE", .doc = "--calls, with your own rules too; repeatable"},
    {"max-markers", OPTION_MAX_MARKERS, "N",
     .doc = "Put further ones of a kind together (default 1000)"},
    {"no-probes", OPTION_NO_PROBES, .doc = "Set no uprobe: no counts, and less exact requests"},
    {0},
};

static void parse_operands(struct argp_state *state, struct target *target)
{
    char **operands = state->argv + state->next;
    int count = state->argc - state->next;
    long pid;
    if (count > 2 || !text_to_long(operands[count - 1], 1, INT32_MAX, &pid) ||
        (count == 2 && text_to_long(operands[0], 1, INT32_MAX, &(long){0}))) {
        argp_error(state,
                   "'%s' is not PID or DEBUGINFO PID; put '--' before a command, and -p "
                   "before each of several PIDs",
                   operands[0]);
        return;
    }
    if (count == 2)
        target->finder.debuginfo = operands[0];
    ARRAY_PUSH(target->pids, (pid_t)pid);
}

static void check_patterns(struct argp_state *state, const struct session_options *options)
{
    struct error error;
    regex_t match;
    if (roots_compile_match(options->target.match ?: "", &match, &error) < 0 ||
        endpoints_query_keys(&options->endpoints, &(struct query_keys){0}, &error) < 0)
        argp_error(state, "%s", error.text);
    regfree(&match);
}

static void check_memory(struct argp_state *state, struct sampling *sampling)
{
    struct session_options *options = &sampling->options;
    if (options->memory && !sampling->has_memory_mode)
        argp_error(state, "--mode memory is for 'phpperf record' and 'phpperf top'");
    if (options->memory && options->native)
        argp_error(state, "--mode memory has no native frames; leave out --native");
    if (options->has_no_probes && (options->memory || options->limits))
        argp_error(state,
                   "%s needs probes; with --no-probes, 'phpperf oneshot --memory' and 'phpperf "
                   "top --memory' still show each process's usage, peak and limit",
                   options->memory ? "--mode memory" : "--limits");
    options->limits |= options->memory;
}

static void finish_parsing(struct argp_state *state, struct session_options *options)
{
    struct target *target = &options->target;
    target->all |= target->match && !target->pids.count && !target->cgroup && !target->command;
    target->finder.has_many_targets = target->all || target->cgroup || target->pids.count > 1;
    int targets = (target->pids.count > 0) + target->all + !!target->cgroup + !!target->command;
    if (targets != 1)
        argp_error(state,
                   "give %s target: -p PID, --all, --cgroup PATH, --match PATTERN, or -- COMMAND",
                   targets ? "only one" : "a");
    check_patterns(state, options);
    session_fill_defaults(options);
}

static void add_rules(struct argp_state *state, struct sampling *sampling, const char *path)
{
    struct error error;
    if (rule_files_add(&sampling->rules, path, &error) < 0) {
        log_error("%s", error.text);
        argp_state_help(state, stderr, ARGP_HELP_EXIT_ERR);
    }
    sampling->options.calls.rules = &sampling->rules;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct sampling *sampling = state->input;
    struct session_options *options = &sampling->options;
    struct target *target = &options->target;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &target->finder;
        break;
    case 'p':
        ARRAY_PUSH(target->pids, (pid_t)parse_number(state, "-p", text, 1, INT32_MAX));
        break;
    case OPTION_ALL:
        target->all = true;
        break;
    case OPTION_CGROUP:
        target->cgroup = text;
        break;
    case OPTION_MATCH:
        target->match = text;
        break;
    case OPTION_LIMIT:
        options->limit = parse_number(state, "--limit", text, 1, INT32_MAX);
        break;
    case 'F':
        options->hz = parse_number(state, "-F", text, 1, MAX_HZ);
        break;
    case 'd':
        options->duration_ns = parse_duration(state, "-d", text, 0);
        break;
    case OPTION_MODE:
        options->memory = !strcmp(text, "memory");
        if (!profile_mode_parse(options->memory ? "cpu" : text, &options->mode))
            argp_error(state, "--mode takes cpu, wall, offcpu or memory, not '%s'", text);
        break;
    case OPTION_LIMITS:
        options->limits = true;
        break;
    case OPTION_NATIVE:
        options->native = true;
        break;
    case OPTION_MAX_DEPTH:
        options->max_depth = parse_number(state, "--max-depth", text, 2, MAX_FRAMES);
        break;
    case OPTION_MAX_PROCESSES:
        options->max_processes = parse_number(state, "--max-processes", text, 1, MAX_PROCESSES);
        break;
    case OPTION_PINNED:
        options->pinned = text;
        break;
    case OPTION_STATS:
        sampling->stats_path = text;
        break;
    case OPTION_ENDPOINT:
        options->endpoints.filter = text;
        break;
    case OPTION_SLOWER_THAN:
        options->slower_than_ns = parse_duration(state, "--slower-than", text, 0);
        break;
    case OPTION_ROUTE:
        if (*text != '/')
            argp_error(state, "--route takes a path such as '/users/{name}', not '%s'", text);
        ARRAY_PUSH(options->endpoints.routes, text);
        break;
    case OPTION_MAX_ENDPOINTS:
        options->endpoints.limit = parse_number(state, "--max-endpoints", text, 1, MAX_ENDPOINTS);
        break;
    case OPTION_CALLS:
    case OPTION_RULES:
        add_rules(state, sampling, text);
        break;
    case OPTION_MAX_MARKERS:
        options->calls.limit = parse_number(state, "--max-markers", text, 1, MAX_MARKERS);
        break;
    case OPTION_JOBS:
        options->jobs = true;
        break;
    case OPTION_NO_PROBES:
        options->has_no_probes = true;
        break;
    case ARGP_KEY_ARGS:
        parse_operands(state, target);
        break;
    case ARGP_KEY_END:
        check_memory(state, sampling);
        finish_parsing(state, options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child children[] = {{.argp = &layout_argp}, {0}};

const struct argp sampling_argp = {option_table, parse_option, .children = children};

struct argp sampling_argp_with(const char *const *names, size_t count, struct argp_option *table)
{
    for (size_t i = 0; i < count; i++) {
        const struct argp_option *option = option_table;
        while (!option->name || strcmp(option->name, names[i]) != 0)
            option++;
        table[i] = *option;
    }
    return (struct argp){table, parse_option, .children = children};
}

void sampling_parse(const struct argp *argp, int argc, char **argv, void *input,
                    struct sampling *sampling)
{
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    if (own + 1 < argc)
        sampling->options.target.command = argv + own + 1;
    argp_parse(argp, own, argv, 0, NULL, input);
}

void sampling_add_variable(struct sampling *sampling, const char *flag, const char *text,
                           struct argp_state *state)
{
    struct error error;
    if (variable_options_add(&sampling->options.variables, text, &error) < 0)
        argp_error(state, "%s: %s", flag, error.text);
}

void sampling_discard(struct sampling *sampling, struct session *session)
{
    session_free(session);
    outfile_discard(&sampling->stats);
    rules_free(&sampling->rules);
    variable_options_free(&sampling->options.variables);
    ARRAY_FREE(sampling->options.target.pids);
    ARRAY_FREE(sampling->options.endpoints.routes);
}

struct session *sampling_start(struct sampling *sampling)
{
    struct error error;
    struct session *session = NULL;
    if ((sampling->stats_path &&
         outfile_open(&sampling->stats, sampling->stats_path, &error) < 0) ||
        session_open(&sampling->options, &session, &error) < 0) {
        log_error("%s", error.text);
        sampling_discard(sampling, NULL);
    }
    sampling->hint_ns = clock_now_ns() + HINT_AFTER_NS;
    return session;
}

enum session_event sampling_run(struct sampling *sampling, struct session *session,
                                int64_t deadline_ns)
{
    enum session_event event = session_run(session, MIN(deadline_ns, sampling->hint_ns), -1);
    if (event != SESSION_ENDED && clock_now_ns() >= sampling->hint_ns) {
        sampling->hint_ns = INT64_MAX;
        struct summary summary = session_explain(session);
        hint_print(&summary);
    }
    return event;
}

int sampling_finish(struct sampling *sampling, struct session *session)
{
    session_stop(session);
    struct summary summary = session_explain(session);
    summary_print(&summary);
    int status = summary_exit_status(&summary);
    struct error error;
    if (sampling->stats_path) {
        summary_write_json(&summary, sampling->stats.stream);
        if (outfile_commit(&sampling->stats, &error) < 0) {
            log_error("%s", error.text);
            status = EXIT_FAILURE;
        }
    }
    sampling_discard(sampling, session);
    return status;
}
