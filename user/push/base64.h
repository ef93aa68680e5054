#pragma once

#include "base/buffer.h"

/* RFC 4648's standard alphabet, padded. */
void base64_append(struct buffer *out, const void *bytes, size_t size);
