/* The table of calls, as text. */
#pragma once

#include <stdio.h>

#include "analysis/calls.h"
#include "base/buffer.h"

/* Prints the first `limit` rows, and what any mark on their counts means. */
void calls_table_print(FILE *out, const struct profile *profile, const call_rows *rows,
                       size_t limit);
/* Appends "/app/a.php:13", or as much of it as is known, or else the function's name. */
void calls_append_place(struct buffer *out, const struct symbols *symbols, uint32_t frame);
