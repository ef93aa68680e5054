/* Which variables to read, written as in PHP: $global, App::$tenant, handle():$order->id. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "bpf/variables/abi.h"

#define DEFAULT_MAX_VALUES 200
#define MOST_VALUES 100000

enum variable_use {
    VARIABLES_AS_LABELS, /* short, and of a limited number of values */
    VARIABLES_IN_TRACE,  /* labels too, with whole values */
    VARIABLES_IN_SNAPSHOT,
};

struct variable_options {
    enum variable_use use;
    bool has_locals;
    size_t max_values; /* of one label; 0 for the default */
    size_t count;
    char *names[MAX_ASKED_VARIABLES]; /* as typed */
    struct asked_variable asked[MAX_ASKED_VARIABLES];
};

int variable_options_add(struct variable_options *options, const char *text, struct error *error);
void variable_options_free(struct variable_options *options);
