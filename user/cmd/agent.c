#include <signal.h>
#include <string.h>

#include "agent/agent.h"
#include "base/log.h"
#include "cmd/command.h"
#include "cmd/sampling.h"

enum {
    OPTION_PYROSCOPE = 256,
    OPTION_PARCA,
    OPTION_OTLP,
    OPTION_DIR,
    OPTION_REQUESTS,
    OPTION_INTERVAL,
    OPTION_MODE,
    OPTION_CPU_BUDGET,
    OPTION_METRICS,
    OPTION_HOST,
    OPTION_SERVICE,
    OPTION_RULES,
    OPTION_LABEL,
    OPTION_CALLS,
    OPTION_JOBS,
    OPTION_CHECK,
};

static const struct argp_option options[] = {
    {.doc = "Where profiles go (any number of these; with none, " DEFAULT_FOLDER "):"},
    {"pyroscope", OPTION_PYROSCOPE, "URL", .doc = "Pyroscope, such as http://pyroscope:4040"},
    {"parca", OPTION_PARCA, "URL", .doc = "Parca, such as http://parca:7070"},
    {"otlp", OPTION_OTLP, "URL",
     .doc = "OTLP over HTTP, such as http://collector:4318 (experimental)"},
    {"dir", OPTION_DIR, "DIR", .doc = "A folder of pprof files, for 'phpperf report DIR'"},
    {.doc = "Requests:"},
    {"requests", OPTION_REQUESTS, "DIR",
     .doc = "Keep the slow and failed ones, for 'phpperf requests DIR'"},
    {.doc = "Settings, which override the file's:"},
    {"config", 'c', "FILE", .doc = "Read settings from FILE, and again on SIGHUP"},
    {"check", OPTION_CHECK, .doc = "Check and print the settings, and exit"},
    {"interval", OPTION_INTERVAL, "TIME", .doc = "The length of each profile (15s)"},
    {"frequency", 'F', "HZ", .doc = "Samples a second (19)"},
    {"mode", OPTION_MODE, "MODE", .doc = "cpu, or wall for both CPU and wall time (cpu)"},
    {"jobs", OPTION_JOBS, .doc = "Take jobs for requests, even those inside a request"},
    {"calls", OPTION_CALLS, .doc = "Say which query, URL, key or hook, and count the calls"},
    {"rules", OPTION_RULES, "FILE", .doc = "--calls, with your own rules too"},
    {"cpu-budget", OPTION_CPU_BUDGET, "SHARE",
     .doc = "Lower the rate past this share of a core (1%)"},
    {"metrics", OPTION_METRICS, "ADDR", .doc = "Serve /metrics and /healthz, as at 127.0.0.1:9464"},
    {"host", OPTION_HOST, "NAME", .doc = "The host label (this host's name)"},
    {"service", OPTION_SERVICE, "NAME", .doc = "The service of all that no rule names"},
    {"label", OPTION_LABEL, "NAME=VALUE", .doc = "A label for every profile; repeatable"},
    {0},
};

/* The options that stand for a setting of the file. */
static const struct config_override shorthands[OPTION_LABEL] = {
    [OPTION_PYROSCOPE] = {.section = DESTINATION_PYROSCOPE, .key = "url"},
    [OPTION_PARCA] = {.section = DESTINATION_PARCA, .key = "url"},
    [OPTION_OTLP] = {.section = DESTINATION_OTLP, .key = "url"},
    [OPTION_DIR] = {.section = DESTINATION_FOLDER, .key = "path"},
    [OPTION_REQUESTS] = {.section = SECTION_REQUESTS, .key = "path"},
    [OPTION_INTERVAL] = {.section = SECTION_AGENT, .key = "interval"},
    ['F'] = {.section = SECTION_AGENT, .key = "rate"},
    [OPTION_MODE] = {.section = SECTION_AGENT, .key = "mode"},
    [OPTION_CPU_BUDGET] = {.section = SECTION_AGENT, .key = "cpu_budget"},
    [OPTION_METRICS] = {.section = SECTION_AGENT, .key = "metrics"},
    [OPTION_HOST] = {.section = SECTION_AGENT, .key = "host"},
    [OPTION_SERVICE] = {.section = SECTION_AGENT, .key = "service"},
    [OPTION_RULES] = {.section = SECTION_AGENT, .key = "rules"},
};

/* The options of the other sampling commands that hold here too. */
static const char *const borrowed[] = {"all",   "pid",           "cgroup",      "duration",
                                       "stats", "max-processes", "max-markers", "no-probes"};

struct arguments {
    struct config_source source;
    struct sampling sampling;
    bool check;
};

/* Tries the setting at once, so that a bad one is an error of usage. */
static void add_override(struct argp_state *state, int section, const char *key, const char *value)
{
    struct arguments *arguments = state->input;
    ARRAY_FOR_EACH (before, arguments->source.overrides)
        if (before->section == section && section < SECTION_AGENT)
            argp_error(state, "an agent has one %s sink; give it once",
                       config_section_name(section));
    struct agent_config *trial = config_new(NULL);
    struct error error;
    int result = config_set(trial, section, key, value, 0, &error);
    config_free(trial);
    if (result < 0)
        argp_error(state, "%s", error.text);
    ARRAY_PUSH(arguments->source.overrides,
               (struct config_override){.section = section, .key = key, .value = value});
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key >= 0 && key < OPTION_LABEL && shorthands[key].key) {
        add_override(state, shorthands[key].section, shorthands[key].key, value);
        return 0;
    }
    struct target *target = &arguments->sampling.options.target;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->sampling;
        break;
    case 'c':
        arguments->source.path = value;
        break;
    case OPTION_CALLS:
        add_override(state, SECTION_AGENT, "calls", "on");
        break;
    case OPTION_JOBS:
        add_override(state, SECTION_AGENT, "jobs", "on");
        break;
    case OPTION_CHECK:
        arguments->check = true;
        break;
    case OPTION_LABEL: {
        const char *name = strsep(&value, "=");
        add_override(state, SECTION_LABELS, name, value ? value : "");
        break;
    }
    case ARGP_KEY_NO_ARGS:
        target->all |= !target->cgroup && !target->pids.count;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void parse(int argc, char **argv, struct arguments *arguments)
{
    struct argp_option shared[COUNT_OF(borrowed) + 1] = {0};
    const struct argp target = sampling_argp_with(borrowed, COUNT_OF(borrowed), shared);
    const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .doc = "Profiles all PHP on this host, all the time, and sends a profile each interval."
               "\vCredentials, TLS, proxies, limits and rules that name services are set in the "
               "file; --check prints one to start from.",
        .children = (const struct argp_child[]){
            {.argp = &target, .header = "Sampling (--all by default):", .group = 3}, {0}}};
    argp_parse(&argp, argc, argv, 0, NULL, arguments);
}

static int start(struct arguments *arguments, struct error *error)
{
    struct agent_config *config;
    struct agent *agent;
    int result = config_load(&arguments->source, &config, error);
    if (result < 0)
        return result;
    if (arguments->check) {
        config_print(config, stdout);
        config_free(config);
        return EXIT_SUCCESS;
    }
    result = agent_open(&arguments->source, config, &arguments->sampling.options, &agent, error);
    if (result < 0)
        return result;
    struct session *session = sampling_start(&arguments->sampling);
    if (session)
        agent_run(agent, session);
    int status = session ? sampling_finish(&arguments->sampling, session) : EXIT_FAILURE;
    agent_free(agent);
    return status;
}

static int run(int argc, char **argv)
{
    static struct arguments arguments;
    parse(argc, argv, &arguments);
    /* A reload that comes while we start waits for the session. */
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    sigprocmask(SIG_BLOCK, &hangup, NULL);
    struct error error;
    int status = start(&arguments, &error);
    if (status < 0)
        log_error("%s", error.text);
    return status < 0 ? EXIT_FAILURE : status;
}

const struct command command_agent = {
    .name = "agent",
    .summary = "profile a host all the time, for Pyroscope, Parca, OTLP or a folder",
    .run = run};
