/* Which settings there are, and what they start as. */
#include "agent/config.h"

#include <string.h>
#include <unistd.h>

#include "agent/values.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/otlp.h"
#include "sink/profile.h"

#define MIB (INT64_C(1) << 20)
#define DAY_NS (86400 * NS_PER_S)
#define MAX_NAME_SIZE 128
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ROUTE_KEY "route"
#define ON_COMMAND_LINE (-1) /* as a line */

#define IN(section) (1U << (section))
#define FOLDERS (IN(DESTINATION_FOLDER) | IN(SECTION_REQUESTS))
#define RECEIVERS (IN(DESTINATION_PYROSCOPE) | IN(DESTINATION_PARCA) | IN(DESTINATION_OTLP))
#define OF_AGENT(field)                                                                            \
    .sections = IN(SECTION_AGENT), .offset = offsetof(struct agent_config, field)
#define OF(which, field) .sections = (which), .offset = offsetof(struct destination_config, field)
#define OF_RECORDER(field)                                                                         \
    .sections = IN(SECTION_REQUESTS), .offset = offsetof(struct recorder_config, field)

#define KIND(of, text) .kind.type = VALUE_##of, .kind.expected = text
#define RANGE(from, to) .kind.least = (from), .kind.most = (to)
#define TEXT KIND(TEXT, "text")
#define SECRET_SOURCE KIND(SECRET_SOURCE, "text")
#define SIZE KIND(SIZE, "a size from 4KB to 1TB, such as 8MB"), RANGE(4096, MIB << 20)
#define TIMEOUT                                                                                    \
    KIND(DURATION, "a time from 100ms to 5m, such as 10s"), RANGE(100 * NS_PER_MS, 300 * NS_PER_S)

static const struct setting {
    const char *key;
    unsigned sections;
    size_t offset;
    struct value_kind kind;
} settings[] = {
    {.key = "interval",
     OF_AGENT(interval_ns),
     KIND(DURATION, "a time from 200ms to 5m, such as 15s"),
     RANGE(200 * NS_PER_MS, 300 * NS_PER_S)},
    {.key = "rate",
     OF_AGENT(hz),
     KIND(COUNT, "a whole number of samples a second, from 1 to 10000"),
     RANGE(1, 10000)},
    {.key = "mode", OF_AGENT(mode), KIND(MODE, "cpu, or wall for both CPU and wall time")},
    {.key = "cpu_budget",
     OF_AGENT(cpu_budget),
     KIND(SHARE, "a share of one core from 0.001% to 100%, with its percent sign, or off")},
    {.key = "host", OF_AGENT(host), TEXT},
    {.key = "service", OF_AGENT(service), TEXT},
    {.key = "max_endpoints",
     OF_AGENT(max_endpoints),
     KIND(COUNT, "a whole number from 0 to 2000"),
     RANGE(0, 2000)},
    {.key = "metrics",
     OF_AGENT(metrics),
     KIND(ADDRESS, "an IP address and a port, such as 127.0.0.1:9464, [::1]:9464 or :9464 for "
                   "every address")},
    {.key = "calls", OF_AGENT(calls), KIND(SWITCH, "on or off")},
    {.key = "jobs", OF_AGENT(jobs), KIND(SWITCH, "on or off")},
    {.key = "rules", OF_AGENT(rules_path), TEXT},
    {.key = "flush_timeout", OF_AGENT(flush_timeout_ns), TIMEOUT},
    {.key = "path", OF(FOLDERS, address), TEXT},
    {.key = "max_age",
     OF(FOLDERS, max_age_ns),
     KIND(DURATION, "a time from 1s to 3650d, such as 12h or 7d"),
     RANGE(NS_PER_S, 3650 * DAY_NS)},
    {.key = "max_size", OF(FOLDERS, max_size), SIZE},
    {.key = "url",
     OF(RECEIVERS, address),
     KIND(URL, "like http://HOST:PORT or https://HOST/PATH, with no password in it (see "
               "password_file)")},
    {.key = "user", OF(RECEIVERS, user), TEXT},
    {.key = "password_file", OF(RECEIVERS, password.file), SECRET_SOURCE},
    {.key = "password_env", OF(RECEIVERS, password.variable), SECRET_SOURCE},
    {.key = "token_file", OF(RECEIVERS, token.file), SECRET_SOURCE},
    {.key = "token_env", OF(RECEIVERS, token.variable), SECRET_SOURCE},
    {.key = "tenant", OF(RECEIVERS, tenant), TEXT},
    {.key = "ca_file", OF(RECEIVERS, ca_file), TEXT},
    {.key = "proxy", OF(RECEIVERS, proxy), KIND(PROXY, "like http://HOST:PORT")},
    {.key = "timeout", OF(RECEIVERS, timeout_ns), TIMEOUT},
    {.key = "queue_size", OF(RECEIVERS | FOLDERS, queue_size), SIZE},
    {.key = "slower_than",
     OF_RECORDER(slower_than_ns),
     KIND(DURATION, "a time from 1ms to 24h, such as 1s"),
     RANGE(NS_PER_MS, DAY_NS)},
    {.key = "ordinary_every",
     OF_RECORDER(ordinary_every_ns),
     KIND(DURATION, "a time from 1ms to 24h, such as 5m"),
     RANGE(NS_PER_MS, DAY_NS)},
    {.key = "max_rate",
     OF_RECORDER(max_rate),
     KIND(COUNT, "a whole number of requests a second, from 1 to 10000"),
     RANGE(1, 10000)},
    {.key = "drop_trace_ids", OF_RECORDER(drops_trace_ids), KIND(SWITCH, "on or off")},
};
_Static_assert(COUNT_OF(settings) <= MAX_SETTINGS && MAX_USER_LABELS <= MAX_SETTINGS, "see lines");

#define FOR_EACH_SETTING(setting, section)                                                         \
    for (const struct setting *(setting) = settings; (setting) < settings + COUNT_OF(settings);    \
         (setting)++)                                                                              \
        if ((setting)->sections & IN(section))

static size_t offset_of(const struct setting *setting, enum section section)
{
    if (section == SECTION_REQUESTS)
        return setting->offset + offsetof(struct agent_config, recorder);
    return setting->offset + (section == SECTION_AGENT
                                  ? 0
                                  : offsetof(struct agent_config, destinations) +
                                        section * sizeof(struct destination_config));
}

const char *config_section_name(enum section section)
{
    static const char *const names[] = {"agent", "labels", "services", "requests"};
    return section < SECTION_AGENT ? destinations[section].name : names[section - SECTION_AGENT];
}

struct agent_config *config_new(const char *path)
{
    struct agent_config *config = xcalloc(1, sizeof(*config));
    config->path = path;
    config->interval_ns = 15 * NS_PER_S;
    config->flush_timeout_ns = 5 * NS_PER_S;
    config->hz = 19;
    config->max_endpoints = DEFAULT_MAX_ENDPOINTS;
    config->cpu_budget = 0.01;
    gethostname(config->host, sizeof(config->host) - 1);
    for (size_t i = 0; i < DESTINATION_KINDS; i++) {
        config->destinations[i].queue_size = 8 * MIB;
        config->destinations[i].timeout_ns = 10 * NS_PER_S;
    }
    struct destination_config *folder = &config->destinations[DESTINATION_FOLDER];
    snprintf(folder->address, sizeof(folder->address), DEFAULT_FOLDER);
    folder->max_age_ns = 3 * DAY_NS;
    folder->max_size = 1024 * MIB;
    config->recorder = (struct recorder_config){.folder = *folder,
                                                .slower_than_ns = NS_PER_S,
                                                .ordinary_every_ns = 300 * NS_PER_S,
                                                .max_rate = 20};
    snprintf(config->recorder.folder.address, SETTING_SIZE, DEFAULT_FOLDER "/requests");
    return config;
}

void config_free(struct agent_config *config)
{
    if (!config)
        return;
    ARRAY_FOR_EACH (route, config->routes)
        free(*route);
    ARRAY_FOR_EACH (label, config->labels) {
        free(label->name);
        free(label->value);
    }
    ARRAY_FOR_EACH (rule, config->rules) {
        free(rule->service);
        free(rule->pattern);
    }
    rules_free(&config->call_rules);
    ARRAY_FREE(config->routes);
    ARRAY_FREE(config->labels);
    ARRAY_FREE(config->rules);
    free(config);
}

/* The command line may override the file, but the file may not contradict itself. */
static int note_line(int *noted, const char *key, int line, struct error *error)
{
    if (line && *noted)
        return FAIL(error, EINVAL, "%s is set on line %d too; keep one", key, *noted);
    *noted = line ? line : ON_COMMAND_LINE;
    return 0;
}

void config_locate_error(const struct agent_config *config, enum section section, const char *key,
                         struct error *error)
{
    int line = config->heading_lines[section];
    FOR_EACH_SETTING (setting, section)
        if (!strcmp(setting->key, key) && config->lines[section][setting - settings])
            line = config->lines[section][setting - settings];
    if (line > 0)
        error_prefix(error, "%s:%d", config->path, line);
}

void config_open_section(struct agent_config *config, enum section section, int line)
{
    if (!config->heading_lines[section])
        config->heading_lines[section] = line;
    if (section < SECTION_AGENT)
        config->destinations[section].enabled = true;
    config->recorder.folder.enabled |= section == SECTION_REQUESTS;
}

static int add_label(struct agent_config *config, const char *name, const char *value, int line,
                     struct error *error)
{
    if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789_")])
        return FAIL(error, EINVAL,
                    "the label '%s' must start with a letter and have only letters, digits and _",
                    name);
    if (label_by_key(name) != LABEL_COUNT || !strcmp(name, SERVICE_KEY) || !strcmp(name, HOST_KEY))
        return FAIL(error, EINVAL,
                    "the agent sets the label '%s' itself; choose another name, or see --host and "
                    "--service (host and service in [agent])",
                    name);
    size_t at = 0;
    while (at < config->labels.count && strcmp(config->labels.items[at].name, name) != 0)
        at++;
    if (at == MAX_USER_LABELS)
        return FAIL(error, E2BIG, "there are more than %d labels; remove some", MAX_USER_LABELS);
    if (at == config->labels.count)
        ARRAY_PUSH(config->labels, (struct upload_label){.name = xstrdup(name)});
    free(config->labels.items[at].value);
    config->labels.items[at].value = xstrdup(value);
    return note_line(&config->lines[SECTION_LABELS][at], name, line, error);
}

static int add_rule(struct agent_config *config, const char *service, const char *condition,
                    struct error *error)
{
    size_t size = strcspn(condition, " :=");
    char *key = xmemdup(condition, size);
    enum label label = label_by_key(key);
    free(key);
    const char *pattern = condition + size + strspn(condition + size, " :=");
    if (label == LABEL_COUNT || label == LABEL_PID || label == LABEL_THREAD || !*pattern)
        return FAIL(error, EINVAL,
                    "a rule is like 'shop = pool shop-*': a service, then pod, container, unit, "
                    "pool, script, php_version or endpoint, then a pattern");
    if (config->rules.count == MAX_RULES)
        return FAIL(error, E2BIG, "there are more than %d rules; use * in patterns", MAX_RULES);
    ARRAY_PUSH(config->rules, (struct service_rule){.service = xstrdup(service),
                                                    .label = label,
                                                    .pattern = xstrdup(pattern)});
    return 0;
}

static int add_route(struct agent_config *config, const char *route, struct error *error)
{
    if (*route != '/')
        return FAIL(error, EINVAL, "a route starts with a slash, like /users/{name}/posts");
    if (config->routes.count == MAX_ROUTES)
        return FAIL(error, E2BIG, "there are more than %d routes; remove some", MAX_ROUTES);
    ARRAY_PUSH(config->routes, xstrdup(route));
    struct endpoint_options all = {
        .routes = {.items = (const char **)config->routes.items, .count = config->routes.count}};
    if (endpoints_query_keys(&all, &(struct query_keys){0}, error) < 0)
        return -EINVAL;
    return 0;
}

static int refuse_key(enum section section, const char *key, struct error *error)
{
    struct buffer known = {0};
    FOR_EACH_SETTING (setting, section)
        buffer_printf(&known, "%s%s", known.size ? ", " : "", setting->key);
    error_set(error, "[%s] has no setting '%s'; it has %s%s", config_section_name(section), key,
              buffer_text(&known), section == SECTION_AGENT ? ", " ROUTE_KEY : "");
    buffer_free(&known);
    return -EINVAL;
}

static int set_plain(struct agent_config *config, enum section section, const char *key,
                     const char *value, int line, struct error *error)
{
    FOR_EACH_SETTING (setting, section) {
        const struct value_kind *kind = &setting->kind;
        if (strcasecmp(key, setting->key) != 0)
            continue;
        if (value_parse(kind, value, (char *)config + offset_of(setting, section)))
            return note_line(&config->lines[section][setting - settings], setting->key, line,
                             error);
        if (kind->type >= VALUE_SECRET_SOURCE)
            return FAIL(error, EINVAL, "%s must be %s", setting->key, kind->expected);
        return FAIL(error, EINVAL, "%s must be %s, not '%s'", setting->key, kind->expected, value);
    }
    return refuse_key(section, key, error);
}

int config_set(struct agent_config *config, enum section section, const char *key,
               const char *value, int line, struct error *error)
{
    config_open_section(config, section, line);
    if (!*key || strlen(key) > MAX_NAME_SIZE || !text_is_clean(key, strlen(key)))
        return FAIL(error, EINVAL, "a name of 1 to %d bytes of UTF-8 must come before the '='",
                    MAX_NAME_SIZE);
    if (!*value)
        return FAIL(error, EINVAL, "%s has no value; give one, or leave it out", key);
    if (strlen(value) >= SETTING_SIZE || !text_is_clean(value, strlen(value)))
        return FAIL(error, EINVAL,
                    "the value of %s must be UTF-8 with no control characters, under %d bytes", key,
                    SETTING_SIZE);
    if (section == SECTION_LABELS)
        return add_label(config, key, value, line, error);
    if (section == SECTION_SERVICES)
        return add_rule(config, key, value, error);
    if (section == SECTION_AGENT && !strcasecmp(key, ROUTE_KEY))
        return add_route(config, value, error);
    return set_plain(config, section, key, value, line, error);
}

static void print_section(const struct agent_config *config, enum section section, FILE *out)
{
    fprintf(out, "\n[%s]\n", config_section_name(section));
    FOR_EACH_SETTING (setting, section) {
        struct buffer value = {0};
        value_format(setting->kind.type, (const char *)config + offset_of(setting, section),
                     &value);
        if (value.size)
            fprintf(out, "%s = %s\n", setting->key, value.data);
        buffer_free(&value);
    }
}

void config_print(const struct agent_config *config, FILE *out)
{
    fprintf(out, "version = %d\n", CONFIG_VERSION);
    print_section(config, SECTION_AGENT, out);
    ARRAY_FOR_EACH (route, config->routes)
        fprintf(out, ROUTE_KEY " = %s\n", *route);
    if (config->labels.count)
        print_section(config, SECTION_LABELS, out);
    ARRAY_FOR_EACH (label, config->labels)
        fprintf(out, "%s = %s\n", label->name, label->value);
    if (config->rules.count)
        print_section(config, SECTION_SERVICES, out);
    ARRAY_FOR_EACH (rule, config->rules)
        fprintf(out, "%s = %s %s\n", rule->service, label_key(rule->label), rule->pattern);
    for (enum section section = 0; section < SECTION_AGENT; section++)
        if (config->destinations[section].enabled)
            print_section(config, section, out);
    if (config->recorder.folder.enabled)
        print_section(config, SECTION_REQUESTS, out);
}
