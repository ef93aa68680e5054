/* What the tables of requests and the account of one request say alike. */
#pragma once

#include "base/buffer.h"
#include "request/record.h"

/* "2026-03-01 14:05:09.010" */
void append_local_time(struct buffer *out, int64_t epoch_ns);
/* "GET /a, status 500, pid 41, trace 4bf9…, unfinished" */
void append_request_title(struct buffer *out, const char *name,
                          const struct request_record *request);
