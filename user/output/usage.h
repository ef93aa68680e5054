/* The memory of processes, for `oneshot` and `trace`. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/buffer.h"
#include "profile/usage.h"

void usage_print_table(FILE *out, const usage_list *list, size_t rows);
json_t *usage_json(const usage_list *list);
/* What is known of it, as further fields of a trace's sample. */
void usage_append_fields(struct buffer *out, bool json, const struct usage *usage);
