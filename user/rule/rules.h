/* A rule names functions, a kind, and where a call's text is. docs/calls.md has the syntax. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "bpf/abi.h"
#include "rule/shape.h"
#include "symbol/job.h"

#define RULES_VERSION 1
#define MAX_RULES_FILE_SIZE 262144
#define MAX_RULE_FUNCTIONS 2048
#define NO_VALUE (-1)

struct text_part {
    enum {
        PART_LITERAL,
        PART_FUNCTION, /* the name of the one that is called */
        PART_VALUE,
        PART_MEMBER, /* of the JSON in a value; `literal` is what precedes it */
        PART_OR,     /* another text follows, in case this one cannot be had */
    } type;
    char *literal;
    int value; /* its index among the rule's paths */
};

/* Some values, next to each other among the rule's paths, that together tell one handle. */
struct handle_values {
    int first, count;
};

/* The first values of a rule whose function's run is a request. */
enum {
    VALUE_OF_FRAME,
    VALUE_OF_CALLERS
};

struct rule {
    char *kind;
    char *marker; /* its kind, or NULL for none */
    enum shape shape;
    enum dialect dialect;
    bool is_counted;
    ARRAY(struct text_part) text;
    struct handle_values remember, recall;
    /* Indexes of values, or NO_VALUE. */
    int pdo_driver, curl_handle;
    int unused_object; /* the other handle that a remembered result may get */
    enum job_role role;
    struct handle_values id, needs;
    int exception;         /* its file and line are the next two values */
    ARRAY(char *) callers; /* functions, and ends of files' paths */
    struct rule_paths paths;
};

struct rule_function {
    char *class_name, *name; /* in lower case; "" for no class */
    char *written;
    uint64_t key; /* see FUNCTION_KEY */
    uint32_t rule;
    int file, line;
};

/* A zeroed one is empty. */
struct rules {
    ARRAY(struct rule) list; /* the rule of number N is at N - 1 */
    ARRAY(struct rule_function) functions;
    int files;
};

/* Each replaces earlier files' rules for the same functions. An error names `path` and a line. */
int rules_parse(struct rules *rules, const char *path, const char *text, size_t size,
                struct error *error);
void rules_add_built_in(struct rules *rules);
/* Only those of jobs. */
void rules_add_jobs(struct rules *rules);
void rules_free(struct rules *rules);
/* NULL if there is none of that number. */
const struct rule *rules_get(const struct rules *rules, uint32_t number);
