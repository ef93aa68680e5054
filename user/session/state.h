/* What the files of a session share. */
#pragma once

#include <signal.h>

#include "session/pipeline.h"
#include "session/session.h"
#include "target/lookout.h"
#include "target/sleepers.h"

struct session {
    const struct session_options *options;
    struct rules job_rules; /* where the options have no rules */
    struct roots roots;
    char *title;
    struct sampler *sampler;
    struct tracker tracker;
    struct pipeline *pipeline;
    struct lookout *lookout;  /* NULL unless conditions are wanted */
    struct counters counters; /* the kernel's, at the last pass */
    struct thread_list threads;
    int hz;
    int signals, ending_signal;
    sigset_t original_mask;
    bool has_waits, stopped, is_whole_command;
    int64_t start_ns, interval_start_ns, end_ns;
    int64_t last_pass_ns, last_rescan_ns, thinning_seen_ns, cpus_listed_ns, hanging_sought_ns;
    struct claimed_waits claimed;
    int64_t threads_listed_ns;
    int64_t thread_listing_ns; /* the CPU time that the last one took */
    uint64_t missed_at_rescan;
    uint64_t calls_lost_before; /* this interval */
};

/* Takes up the waits of the processes that were just found. */
void session_adopt_found(struct session *session, int64_t from_ns);
/* Returns the time up to which everything is delivered. */
int64_t session_flush(struct session *session);
