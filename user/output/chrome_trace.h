/* Chrome's trace event format, which Perfetto and speedscope read. */
#pragma once

#include <stdio.h>

#include "request/record.h"

/* The requests share one store of symbols, and may come in any order. */
void chrome_trace_write(FILE *out, const struct request_record *requests, size_t count);
