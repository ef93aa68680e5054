/* The command of "-- COMMAND": forked first, and let go once it is being sampled. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"

struct launch {
    pid_t pid; /* 0 before the fork, and once it has been waited for */
    int gate, failure;
    int status; /* as a shell would give it */
};

typedef ARRAY(char *) path_list;

/* Appends the files that running `command` may exec: itself, and a script's interpreter. */
void launch_list_programs(char *const *command, path_list *paths);
/* The child will run with `mask` as its signal mask. */
int launch_fork(struct launch *launch, char *const *command, const sigset_t *mask, bool may_be_held,
                struct error *error);
int launch_release(struct launch *launch, const char *name, struct error *error);
/* After RECORD_HELD. */
void launch_resume(const struct launch *launch);
/* Sends `signal`, unless it is 0, and waits. Dying of a signal of ours counts as success. */
void launch_finish(struct launch *launch, int signal);
