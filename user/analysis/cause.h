/* Why a request was slow or failed, in one line. It must be the one that was measured last. */
#pragma once

#include "analysis/activities.h"

/* "exception", "memory_limit", "time_limit", "fatal", "killed" */
const char *failure_name(enum request_failure failure);
/* "uncaught RuntimeException at /app/a.php:9"; nothing for a request with no failure. */
void cause_append_failure(struct buffer *out, struct activities *activities,
                          const struct request_record *request);
/* "12.0 ms in 40 calls of [sql SELECT ?] at /app/a.php:17" */
void cause_append_largest(struct buffer *out, struct activities *activities,
                          const struct request_record *request);
