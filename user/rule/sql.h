/* The shape of an SQL statement. */
#pragma once

#include "rule/shape.h"

void sql_append_shape(struct buffer *out, const struct raw_text *text);
