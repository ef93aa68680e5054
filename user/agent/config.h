/* The agent's settings, from a file and from the command line. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "push/destination.h"
#include "rule/rules.h"
#include "symbol/labels.h"

#define CONFIG_VERSION 1
#define MAX_CONFIG_SIZE 262144
#define DEFAULT_FOLDER "/var/lib/phpperf"
/* With ours and its own, a series stays within Pyroscope's 30. */
#define MAX_USER_LABELS 16
#define MAX_RULES 256
#define MAX_ROUTES 256
#define MAX_SETTINGS 48

/* Destinations have the sections below DESTINATION_KINDS. */
enum section {
    SECTION_AGENT = DESTINATION_KINDS,
    SECTION_LABELS,
    SECTION_SERVICES,
    SECTION_REQUESTS,
    SECTIONS
};

struct service_rule {
    char *service;
    enum label label;
    char *pattern; /* for fnmatch() */
};

struct recorder_config {
    struct destination_config folder; /* first, as it shares the settings of [folder] */
    int64_t slower_than_ns, ordinary_every_ns;
    int64_t max_rate;     /* of requests kept a second, for each reason */
    bool drops_trace_ids; /* from profiles */
};

struct agent_config {
    int64_t interval_ns, flush_timeout_ns;
    int64_t hz, max_endpoints;
    enum profile_mode mode;
    double cpu_budget; /* a share of one core; 0 for no limit */
    char host[SETTING_SIZE], service[SETTING_SIZE], metrics[SETTING_SIZE];
    bool calls, jobs;
    char rules_path[SETTING_SIZE];
    struct rules call_rules; /* from config_load() */
    ARRAY(char *) routes;
    ARRAY(struct upload_label) labels;
    ARRAY(struct service_rule) rules;
    struct destination_config destinations[DESTINATION_KINDS];
    struct recorder_config recorder;

    const char *path; /* of the file, or NULL */
    /* The line of each heading, and of each setting or label; 0 if it has none. */
    int heading_lines[SECTIONS], lines[SECTIONS][MAX_SETTINGS];
};

struct config_override {
    int section; /* or a destination_kind */
    const char *key, *value;
};

/* All that is needed to load the configuration again. */
struct config_source {
    const char *path; /* may be NULL */
    ARRAY(struct config_override) overrides;
};

/* Reads the file, applies the overrides, and checks what they name: files, secrets, URLs. */
int config_load(const struct config_source *source, struct agent_config **loaded,
                struct error *error);
void config_free(struct agent_config *config);
/* Writes every setting in the form of a file, hiding what may be secret. */
void config_print(const struct agent_config *config, FILE *out);

/* The steps of config_load() that touch nothing outside `config`. */
struct agent_config *config_new(const char *path);
int config_parse(struct agent_config *config, const char *text, size_t size, struct error *error);
int config_set(struct agent_config *config, enum section section, const char *key,
               const char *value, int line, struct error *error);
void config_open_section(struct agent_config *config, enum section section, int line);

const char *config_section_name(enum section section);
/* Puts the file and line of a setting, or else of its section, before the error's text. */
void config_locate_error(const struct agent_config *config, enum section section, const char *key,
                         struct error *error);
