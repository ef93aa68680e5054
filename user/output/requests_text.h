/* Requests for a terminal. Times of day are local, as --since takes them. */
#pragma once

#include <stdio.h>

#include "analysis/traffic.h"

/* Its tables, and what is inexact in them. `is_selection`: the requests are no fair sample. */
void requests_text_write(FILE *out, struct traffic *traffic, bool is_selection);
/* All of the request that was measured last, with its calls and waits in time order. */
void request_text_append(struct buffer *out, struct activities *activities,
                         const struct request_record *request);
