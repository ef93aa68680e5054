/* Replaces the ids in a name, a key or a path. */
#pragma once

#include "rule/shape.h"
#include "rule/span.h"

#define ID "{id}"

/* `shape` says what the text is part of. If it is cut, "..." takes the place of its last part. */
void ids_append_replaced(struct buffer *out, struct span text, enum shape shape, bool is_cut);
