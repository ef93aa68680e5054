/* Which settings there are, and what they start as. */
#include "agent/config.h"

#include <string.h>
#include <unistd.h>

#include "agent/values.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/otlp.h"
#include "session/session.h"

#define MIB (INT64_C(1) << 20)
#define MAX_NAME_SIZE 128
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ROUTE_KEY "route"

#define IN(section) (1U << (section))
#define RECEIVERS (IN(DESTINATION_PYROSCOPE) | IN(DESTINATION_PARCA) | IN(DESTINATION_OTLP))
#define OF_AGENT(field) IN(SECTION_AGENT), offsetof(struct agent_config, field)
#define OF_DESTINATIONS(sections, field) (sections), offsetof(struct destination_config, field)

static const struct setting {
    const char *key;
    const struct value_kind *kind;
    unsigned sections;
    size_t offset;
} settings[] = {
    {"interval", &value_interval, OF_AGENT(interval_ns)},
    {"rate", &value_rate, OF_AGENT(hz)},
    {"mode", &value_mode, OF_AGENT(mode)},
    {"cpu_budget", &value_share, OF_AGENT(cpu_budget)},
    {"host", &value_text, OF_AGENT(host)},
    {"service", &value_text, OF_AGENT(service)},
    {"max_endpoints", &value_endpoints, OF_AGENT(max_endpoints)},
    {"metrics", &value_address, OF_AGENT(metrics)},
    {"flush_timeout", &value_timeout, OF_AGENT(flush_timeout_ns)},
    {"path", &value_text, OF_DESTINATIONS(IN(DESTINATION_FOLDER), address)},
    {"max_age", &value_age, OF_DESTINATIONS(IN(DESTINATION_FOLDER), max_age_ns)},
    {"max_size", &value_size, OF_DESTINATIONS(IN(DESTINATION_FOLDER), max_size)},
    {"url", &value_url, OF_DESTINATIONS(RECEIVERS, address)},
    {"user", &value_text, OF_DESTINATIONS(RECEIVERS, user)},
    {"password_file", &value_reference, OF_DESTINATIONS(RECEIVERS, password.file)},
    {"password_env", &value_reference, OF_DESTINATIONS(RECEIVERS, password.variable)},
    {"token_file", &value_reference, OF_DESTINATIONS(RECEIVERS, token.file)},
    {"token_env", &value_reference, OF_DESTINATIONS(RECEIVERS, token.variable)},
    {"tenant", &value_text, OF_DESTINATIONS(RECEIVERS, tenant)},
    {"ca_file", &value_text, OF_DESTINATIONS(RECEIVERS, ca_file)},
    {"proxy", &value_proxy, OF_DESTINATIONS(RECEIVERS, proxy)},
    {"timeout", &value_timeout, OF_DESTINATIONS(RECEIVERS, timeout_ns)},
    {"queue_size", &value_size, OF_DESTINATIONS(RECEIVERS | IN(DESTINATION_FOLDER), queue_size)},
};

#define FOR_EACH_SETTING(setting, section)                                                         \
    for (const struct setting *(setting) = settings; (setting) < settings + COUNT_OF(settings);    \
         (setting)++)                                                                              \
        if ((setting)->sections & IN(section))

static size_t offset_of(const struct setting *setting, enum section section)
{
    return setting->offset + (section == SECTION_AGENT
                                  ? 0
                                  : offsetof(struct agent_config, destinations) +
                                        section * sizeof(struct destination_config));
}

const char *config_section_name(enum section section)
{
    static const char *const names[] = {"agent", "labels", "services"};
    return section < SECTION_AGENT ? destination_of((enum destination_kind)section)->name
                                   : names[section - SECTION_AGENT];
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
    folder->max_age_ns = NS_PER_S * 3600 * 72;
    folder->max_size = 1024 * MIB;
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
    ARRAY_FOR_EACH (origin, config->origins)
        free(origin->key);
    ARRAY_FREE(config->routes);
    ARRAY_FREE(config->labels);
    ARRAY_FREE(config->rules);
    ARRAY_FREE(config->origins);
    free(config);
}

static struct origin *find_origin(const struct agent_config *config, enum section section,
                                  const char *key)
{
    ARRAY_FOR_EACH (origin, config->origins)
        if (origin->section == section && !strcmp(origin->key, key))
            return origin;
    return NULL;
}

/* The command line may override the file, but the file may not contradict itself. */
static int note_origin(struct agent_config *config, enum section section, const char *key, int line,
                       struct error *error)
{
    struct origin *before = find_origin(config, section, key);
    if (!before)
        ARRAY_PUSH(config->origins, (struct origin){section, xstrdup(key), line});
    else if (line)
        return FAIL(error, EINVAL, "%s is set on line %d too; keep one", key, before->line);
    else
        before->line = 0;
    return 0;
}

void config_locate_error(const struct agent_config *config, enum section section, const char *key,
                         struct error *error)
{
    const struct origin *origin = find_origin(config, section, key);
    if (!origin)
        origin = find_origin(config, section, "");
    if (origin && origin->line)
        error_prefix(error, "%s:%d", config->path, origin->line);
}

void config_open_section(struct agent_config *config, enum section section, int line)
{
    if (!find_origin(config, section, ""))
        note_origin(config, section, "", line, NULL);
    if (section < SECTION_AGENT)
        config->destinations[section].enabled = true;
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
    int result = note_origin(config, SECTION_LABELS, name, line, error);
    if (result < 0)
        return result;
    ARRAY_FOR_EACH (label, config->labels)
        if (!strcmp(label->name, name)) {
            free(label->value);
            label->value = xstrdup(value);
            return 0;
        }
    if (config->labels.count == MAX_USER_LABELS)
        return FAIL(error, E2BIG, "there are more than %d labels; remove some", MAX_USER_LABELS);
    ARRAY_PUSH(config->labels, (struct upload_label){xstrdup(name), xstrdup(value)});
    return 0;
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
    ARRAY_PUSH(config->rules, (struct service_rule){xstrdup(service), label, xstrdup(pattern)});
    return 0;
}

static int add_route(struct agent_config *config, const char *route, struct error *error)
{
    if (*route != '/')
        return FAIL(error, EINVAL, "a route starts with a slash, like /users/{name}/posts");
    if (config->routes.count == MAX_ROUTES)
        return FAIL(error, E2BIG, "there are more than %d routes; remove some", MAX_ROUTES);
    ARRAY_PUSH(config->routes, xstrdup(route));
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
        const struct value_kind *kind = setting->kind;
        if (strcasecmp(key, setting->key) != 0)
            continue;
        if (kind->parse(kind, value, (char *)config + offset_of(setting, section)))
            return note_origin(config, section, setting->key, line, error);
        if (kind->maybe_secret)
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
        setting->kind->format((const char *)config + offset_of(setting, section), &value);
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
}
