/*
 * Clean text is valid UTF-8 with no control or direction-changing characters. Bytes from a target
 * or a file become clean text once, where they enter; each format then escapes its own syntax.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Appends `bytes`, writing each byte that clean text cannot hold as \xNN. */
void text_append_clean(struct buffer *out, const char *bytes, size_t size);
/* The same as a string, which the caller frees. */
char *text_clean_copy(const char *text);
bool text_is_clean(const char *bytes, size_t size);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Parses a whole decimal number within [least, most]. */
bool text_to_long(const char *text, long least, long most, long *value);
/* "s", unless the count is 1. */
const char *text_plural(uint64_t count);

struct bytes_text {
    char text[16];
};
/* "2.0 MiB" */
struct bytes_text text_of_bytes(uint64_t bytes);
