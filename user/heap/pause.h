/* Stops one thread as its tracer, so that the kernel lets it go on however phpperf ends. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"

struct pause {
    pid_t tid;
    int signal; /* that the thread was about to get */
    int64_t start_ns;
    sigset_t own_mask;
};

int pause_begin(struct pause *pause, pid_t tid, struct error *error);
/* Returns how long it lasted. */
int64_t pause_end(const struct pause *pause);
