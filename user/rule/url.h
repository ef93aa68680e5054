/* The shapes of URLs, and of the paths that PHP's streams take. */
#pragma once

#include "base/buffer.h"
#include "rule/span.h"

/* "[METHOD ]URL" */
void url_append_request(struct buffer *out, struct span text, bool is_cut);
void url_append_path(struct buffer *out, struct span text, bool is_cut);
