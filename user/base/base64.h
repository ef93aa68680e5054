#pragma once

#include <stdbool.h>

#include "base/buffer.h"

void base64_append(struct buffer *out, const void *bytes, size_t size);
/* Passes over white space. False if the text is no base64. */
bool base64_decode(struct buffer *out, const char *text);
