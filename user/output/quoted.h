#pragma once

#include "base/buffer.h"

/* Appends clean text as a JSON string, for which it needs only \" and \\. */
void quoted_append(struct buffer *out, const char *clean_text);
