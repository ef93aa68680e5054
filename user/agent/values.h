/* The kinds of value that a setting can have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum value_type {
    VALUE_DURATION, /* int64_t */
    VALUE_SIZE,
    VALUE_COUNT,
    VALUE_SHARE,  /* double */
    VALUE_MODE,   /* enum profile_mode */
    VALUE_SWITCH, /* bool */
    VALUE_TEXT,   /* char[SETTING_SIZE] */
    VALUE_ADDRESS,
    VALUE_SECRET_SOURCE, /* from here on one may hold a secret, so a bad one is not quoted */
    VALUE_URL,
    VALUE_PROXY,
};

struct value_kind {
    enum value_type type;
    const char *expected; /* completes "interval must be ..." */
    int64_t least, most;
};

bool value_parse(const struct value_kind *kind, const char *text, void *value);
/* Hides what may be secret. */
void value_format(enum value_type type, const void *value, struct buffer *out);
