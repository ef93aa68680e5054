/* One run of sampling: finds the targets, drains the ring and builds a profile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "php/runtime.h"
#include "profile/profile.h"
#include "session/tally.h"
#include "symbol/labels.h"
#include "symbol/sample.h"

#define DEFAULT_HZ 99
#define MAX_HZ 10000
#define DEFAULT_MAX_DEPTH 1024
#define DEFAULT_MAX_ENDPOINTS 200
#define DEFAULT_MAX_PROCESSES 16384
#define DEFAULT_PROFILE_MB 512

/* Exactly one of pids, all, cgroup and command is set. */
struct target {
    ARRAY(pid_t) pids;
    bool all;
    const char *cgroup;
    char **command;
    struct php_finder_options finder;
};

/* Ids are those of session_profile(). */
struct session_sample {
    uint32_t stack, labels;
    int64_t ns; /* one period, or the part of a wait that had not been reported yet */
    int64_t epoch_ns;
    pid_t pid, tid;
    enum thread_state state;
};

struct session_options {
    struct target target;
    enum profile_mode mode;
    int hz;
    int max_depth;
    int64_t duration_ns; /* 0: until a signal, or until the target ends */
    bool lines;          /* frames carry lines */
    bool native;
    unsigned labels;            /* LABEL_BITs to put on entries */
    ARRAY(const char *) routes; /* patterns such as "/users/{name}/posts" */
    int max_endpoints, max_processes;
    int max_profile_mb; /* between two cuts; see allowance.h */
    const char *endpoint_filter;
    int64_t slower_than_ns;
    const char *pinned;  /* the folder of an object that bpftool loaded */
    int latency_ms;      /* how long a sample may wait in the ring; 0 for the default */
    bool hangup_reloads; /* SIGHUP gives SESSION_HANGUP instead of ending the run */
    /* If set, samples go here and are not added to the profile. */
    void (*on_sample)(void *context, const struct session_sample *sample);
    void *context;
};

enum session_event {
    SESSION_CONTINUES,
    SESSION_INPUT,   /* the caller's descriptor is readable */
    SESSION_RESIZED, /* SIGWINCH */
    SESSION_HANGUP,
    SESSION_ENDED, /* by its duration, SIGINT or SIGTERM, or because the target has gone */
};

/* Gives hz and each limit its default, where it is 0. */
void session_fill_defaults(struct session_options *options);

struct session;

/*
 * Starts sampling. Blocks the signals above, so call it before starting a thread of your own.
 * `options` must outlive the session.
 */
int session_open(const struct session_options *options, struct session **opened,
                 struct error *error);
void session_free(struct session *session);

/*
 * Works until `deadline_ns` (clock_now_ns), an event, or one pass over the ring, whichever is
 * first. `input_fd` may be -1. After SESSION_ENDED every sample has been delivered.
 */
enum session_event session_run(struct session *session, int64_t deadline_ns, int input_fd);
/* Ends the run early, delivering what is left. */
void session_stop(struct session *session);
/* Delivers all that is known now, including waits that have not ended. */
void session_flush(struct session *session);

struct profile *session_profile(struct session *session);
/* Flushes, hands the profile to the caller, and goes on with an empty one. */
struct profile *session_cut(struct session *session);
/* Changes the rate; each sample keeps the weight of the rate that took it. */
int session_set_hz(struct session *session, int hz, struct error *error);
/* CPU time spent so far in our BPF programs, estimated from timing a share of their runs. */
int64_t session_kernel_ns(struct session *session);

/* Counts since the start. */
void session_tally(struct session *session, struct tally *tally);
/* Prints the tally, the source of each layout, and the reason if nothing was kept. */
void session_print_tally(struct session *session);
void session_write_stats(struct session *session, FILE *out);
/* A launched command's status, else EXIT_SUCCESS unless every PHP found was refused. */
int session_exit_status(const struct session *session);
