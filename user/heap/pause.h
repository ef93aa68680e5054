/* Stops one thread as its tracer, so that the kernel lets it go on however phpperf ends. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pause {
    pid_t tid;
    int signal; /* that the thread was about to get */
    int64_t start_ns;
    sigset_t own_mask;
};

/* Whether the thread sleeps in a system call that does not simply go on after a stop. */
bool pause_would_disturb(pid_t tid);
int pause_begin(struct pause *pause, pid_t tid, struct error *error);
/* Returns how long it lasted. */
int64_t pause_end(const struct pause *pause);
