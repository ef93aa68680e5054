/* The labels that sampling puts on a profile's entries. */
#pragma once

#include <stdbool.h>

enum label {
    LABEL_PID,
    LABEL_THREAD,
    LABEL_POOL,
    LABEL_SCRIPT,
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_UNIT,
    LABEL_PHP_VERSION,
    LABEL_ENDPOINT,
    LABEL_COUNT
};

/* In hexadecimal, on the samples of a request whose trace is sampled. */
#define TRACE_ID_KEY "trace_id"
#define SPAN_ID_KEY "span_id"

/* On the samples of a .requests file. */
#define STATUS_KEY "status"

/* Not recorded: analysis/packages.h derives it from paths. */
#define PACKAGE_KEY "package"

#define LABEL_BIT(label) (1U << (label))
#define LABELS_ALL (LABEL_BIT(LABEL_COUNT) - 1)

/* "pid", "thread", "pool", "script", "container", "pod", "unit", "php_version", "endpoint" */
const char *label_key(enum label label);
/* LABEL_COUNT if there is no such label. */
enum label label_by_key(const char *key);
/* A variable's label has the variable, as it was typed, for its key. */
bool label_is_variable(const char *key);
/* Cuts the spaces around a key. */
char *label_trim(char *key);
/* As strsep(), but trims the key, and passes over a separator in a variable's ['key']. */
char *label_next_key(char **rest, char separator);
