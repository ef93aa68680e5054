/* What each thread was doing at one moment. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "profile/usage.h"
#include "symbol/symbols.h"
#include "symbol/variable.h"

struct snapshot_call {
    size_t depth; /* 0 is the leaf */
    ARRAY(char *) arguments;
};

struct snapshot_thread {
    pid_t pid, tid;
    uint32_t stack, labels;
    uint32_t object;                   /* of a fiber or generator: its spl_object_id() */
    const char *state;                 /* "running", "blocked" or "stopped" */
    char system_call[24];              /* "" if it is in none */
    int64_t request_age_ns;            /* 0 if it serves no request, or the age is not known */
    ARRAY(struct snapshot_call) calls; /* those whose arguments were read, leaf first */
    variable_list variables;           /* a local's `frame` is its depth */
};

typedef ARRAY(struct snapshot_thread) snapshot_thread_list;

/* Fibers and generators. Each is like a thread, whose `state` is such as "suspended fiber". */
struct snapshot_suspended {
    bool is_wanted;
    snapshot_thread_list stacks;
    size_t changing, unreadable; /* those that are not shown */
    size_t unread;               /* objects that may be more of them */
    size_t missed_threads;
};

struct snapshot {
    const struct symbols *symbols; /* of the stacks and labels; not owned */
    snapshot_thread_list threads;
    size_t idle;   /* threads with no PHP frame */
    size_t missed; /* threads that could not be read in time */
    struct snapshot_suspended suspended;
    usage_list memory;
    size_t memory_rows; /* the most that its text lists */
};

void snapshot_thread_free(struct snapshot_thread *thread);
void snapshot_free(struct snapshot *snapshot);
