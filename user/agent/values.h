/* The kinds of value that a setting can have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct value_kind {
    const char *expected; /* completes "interval must be ..." */
    bool (*parse)(const struct value_kind *kind, const char *text, void *value);
    void (*format)(const void *value, struct buffer *out);
    int64_t least, most;
    bool maybe_secret; /* so a bad one is not quoted */
};

/* int64_t */
extern const struct value_kind value_interval, value_timeout, value_age, value_size, value_rate,
    value_endpoints;
/* char[SETTING_SIZE] */
extern const struct value_kind value_text, value_reference, value_url, value_proxy, value_address;
/* enum profile_mode */
extern const struct value_kind value_mode;
/* double */
extern const struct value_kind value_share;
