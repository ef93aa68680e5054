/* Choosing requests by what is known once they have ended. */
#pragma once

#include "request/record.h"

/* A zeroed one keeps all. */
struct request_choice {
    const char *endpoint; /* a shell pattern */
    const char *id;       /* a trace id, a whole traceparent, or an X-Request-Id */
    int64_t slower_than_ns;
    int least_status, most_status;
    int64_t since_epoch_ns, until_epoch_ns; /* any part of a request may lie between them */
};

/* "500" or "5xx" */
bool request_choice_parse_status(struct request_choice *choice, const char *text);
bool request_choice_keeps(const struct request_choice *choice,
                          const struct request_record *request);
/* Whether it goes by how a request went, so that what it keeps is no fair sample. */
bool request_choice_is_biased(const struct request_choice *choice);
