/* Puts a configuration together, and checks it against the host. */
#include "agent/config.h"

#include <string.h>

#include "push/http.h"
#include "push/secret.h"
#include "rule/rule_files.h"

#define MAX_CA_FILE_SIZE (16 << 20)

static int read_file(struct agent_config *config, struct error *error)
{
    struct buffer text = {0};
    int result = buffer_read_file(&text, config->path, MAX_CONFIG_SIZE);
    if (result == -EFBIG)
        error_set(error, "'%s' is over %d bytes, so it is not a configuration; check the path",
                  config->path, MAX_CONFIG_SIZE);
    else if (result < 0)
        error_set(error, "cannot read '%s': %s; check the path", config->path, strerror(-result));
    else
        result = config_parse(config, buffer_text(&text), text.size, error);
    buffer_free(&text);
    return result;
}

static int check_credentials(const struct destination_config *destination, const char **key,
                             struct error *error)
{
    const struct {
        const char *key, *value;
    } sources[] = {{"password_file", destination->password.file},
                   {"password_env", destination->password.variable},
                   {"token_file", destination->token.file},
                   {"token_env", destination->token.variable}};
    const char *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (!*sources[i].value)
            continue;
        *key = sources[i].key;
        if (chosen)
            return FAIL(error, EINVAL, "both %s and %s are set; keep one", chosen, *key);
        chosen = *key;
    }
    bool basic = secret_is_set(&destination->password);
    if (basic && !*destination->user)
        return FAIL(error, EINVAL, "a password needs a user; set that too");
    if (*destination->user && (!basic || strchr(destination->user, ':'))) {
        *key = "user";
        return FAIL(error, EINVAL,
                    "a user has no colon, and needs password_file or password_env beside it");
    }
    struct buffer secret = {0};
    int result =
        chosen ? secret_read(basic ? &destination->password : &destination->token, &secret, error)
               : 0;
    buffer_free(&secret);
    return result;
}

static int check_authorities(const char *path, struct error *error)
{
    struct buffer text = {0};
    int result = buffer_read_file(&text, path, MAX_CA_FILE_SIZE);
    if (result < 0)
        error_set(error, "cannot read '%s': %s; check the path", path, strerror(-result));
    else if (!strstr(buffer_text(&text), "CERTIFICATE-----"))
        result = FAIL(error, EINVAL, "'%s' holds no certificate; give one in PEM form", path);
    buffer_free(&text);
    return result;
}

/* Sets `key` to the setting that is at fault. */
static int check_receiver(const struct destination_config *destination, const char **key,
                          struct error *error)
{
    *key = "url";
    if (!*destination->address)
        return FAIL(error, EINVAL, "this receiver has no url; give one, or remove its section");
    int result = http_prepare(destination->address, error);
    if (result == 0 && *destination->ca_file) {
        *key = "ca_file";
        result = check_authorities(destination->ca_file, error);
    }
    return result < 0 ? result : check_credentials(destination, key, error);
}

static int check_destinations(struct agent_config *config, struct error *error)
{
    bool any_receiver = false;
    for (enum destination_kind kind = 0; kind < DESTINATION_KINDS; kind++) {
        if (!config->destinations[kind].enabled || !destinations[kind].is_receiver)
            continue;
        any_receiver = true;
        const char *key;
        int result = check_receiver(&config->destinations[kind], &key, error);
        if (result < 0) {
            error_prefix(error, "%s", destinations[kind].name);
            config_locate_error(config, (enum section)kind, key, error);
            return result;
        }
    }
    config->destinations[DESTINATION_FOLDER].enabled |= !any_receiver;
    return 0;
}

static int load_rules(struct agent_config *config, struct error *error)
{
    const char *path = *config->rules_path ? config->rules_path : NULL;
    int result = config->calls || path ? rule_files_add(&config->call_rules, path, error) : 0;
    if (result < 0)
        config_locate_error(config, SECTION_AGENT, "rules", error);
    return result;
}

int config_load(const struct config_source *source, struct agent_config **loaded,
                struct error *error)
{
    struct agent_config *config = config_new(source->path);
    int result = source->path ? read_file(config, error) : 0;
    ARRAY_FOR_EACH (override, source->overrides)
        if (result == 0)
            result =
                config_set(config, override->section, override->key, override->value, 0, error);
    if (result == 0)
        result = check_destinations(config, error);
    if (result == 0)
        result = load_rules(config, error);
    if (result < 0)
        config_free(config);
    else
        *loaded = config;
    return result;
}
