/* A variable as it is shown. All its text is clean. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

#define NO_FRAME SIZE_MAX
#define NOTE_TORN "may be torn"
#define NOTE_NOT_RUNNING "not running"

struct variable {
    size_t frame; /* of a local; NO_FRAME for one that was asked for by name */
    char *name;
    char *value;      /* as PHP would export it; NULL if there is none to show */
    const char *type; /* "string", "int" and so on; NULL with no value */
    const char *note; /* why it has no value, or why that is in doubt; or NULL */
};

typedef ARRAY(struct variable) variable_list;

/* "'abc'", "'abc' [may be stale]" or "[unset]". */
void variable_append_value(struct buffer *out, const struct variable *variable);
int variable_compare(const struct variable *a, const struct variable *b);
void variable_free(struct variable *variable);
int variable_list_compare(const variable_list *a, const variable_list *b);
void variable_list_free(variable_list *list);
