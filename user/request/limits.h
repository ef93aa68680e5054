/* The requests of a run that reached PHP's memory or time limit, and where. */
#pragma once

#include "request/request.h"

#define MAX_LIMIT_STACKS 16

/* Requests of one endpoint that ended in one way at one stack. */
struct limit_stack {
    enum request_failure failure;
    char *endpoint; /* NULL for a script */
    pid_t pid;      /* of the first */
    uint64_t count;
    uint32_t stack;
};

/* A zeroed one is empty. */
struct reached_limits {
    struct symbols *symbols; /* of its own, as it outlasts generations */
    ARRAY(struct limit_stack) stacks;
    uint64_t unlisted; /* requests past MAX_LIMIT_STACKS */
};

/* Takes a request that has just failed, in any way. Its record's ids are those of `symbols`. */
void reached_limits_note(struct reached_limits *limits, const struct request *request,
                         const struct symbols *symbols);
void reached_limits_free(struct reached_limits *limits);
