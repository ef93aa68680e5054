/* What each thread was doing at one moment. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "symbol/symbols.h"

struct snapshot_call {
    size_t depth; /* 0 is the leaf */
    ARRAY(char *) arguments;
};

struct snapshot_thread {
    pid_t pid, tid;
    uint32_t stack, labels;
    const char *state;                 /* "running", "blocked" or "stopped" */
    char system_call[24];              /* "" if it is in none */
    int64_t request_age_ns;            /* 0 if it serves no request, or the age is not known */
    ARRAY(struct snapshot_call) calls; /* those whose arguments were read, leaf first */
};

struct snapshot {
    const struct symbols *symbols; /* of the stacks and labels; not owned */
    ARRAY(struct snapshot_thread) threads;
    size_t idle;   /* threads with no PHP frame */
    size_t missed; /* threads that could not be read in time */
};

void snapshot_thread_free(struct snapshot_thread *thread);
void snapshot_free(struct snapshot *snapshot);
