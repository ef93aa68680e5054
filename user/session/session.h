/* One run of sampling: finds the targets, and drains the ring into a sink. */
#pragma once

#include "profile/profile.h"
#include "request/requests.h"
#include "rule/calls.h"
#include "symbol/labels.h"
#include "target/roots.h"
#include "target/sleepers.h"
#include "variable/variables.h"

#define DEFAULT_HZ 99
#define MAX_HZ 10000
#define DEFAULT_MAX_DEPTH 1024
#define DEFAULT_MAX_ENDPOINTS 200
#define DEFAULT_MAX_PROCESSES 16384
#define DEFAULT_PROFILE_MB 512

struct session_options {
    struct target target;
    enum profile_mode mode;
    bool memory; /* with MODE_CPU and `limits`: samples are bytes that a heap grew by, and not time
                  */
    bool limits; /* note where requests reach PHP's memory or time limit */
    int hz;
    int max_depth;
    int64_t duration_ns; /* 0: until a signal, or until the target ends */
    long limit;          /* of samples; 0: none */
    bool lines;          /* frames carry lines */
    bool native;
    unsigned labels; /* LABEL_BITs to put on samples */
    struct endpoint_options endpoints;
    struct call_options calls;
    struct variable_options variables;
    bool jobs;          /* look for them in any case, and inside a server's requests too */
    bool by_endpoint;   /* the user splits by it */
    bool requests;      /* session_watch_requests() will be called; needs wall mode and calls */
    bool conditions;    /* session_conditions() will be called; needs the GROUP_LABELS */
    bool has_no_probes; /* so nothing in a target is changed */
    int max_processes;
    int max_profile_mb; /* of one interval, with its symbols */
    int64_t slower_than_ns;
    const char *pinned;  /* the folder of an object that bpftool loaded */
    int latency_ms;      /* how long a sample may wait in the ring; 0 for the default */
    bool hangup_reloads; /* SIGHUP gives SESSION_HANGUP instead of ending the run */
    bool reads_sleepers; /* follow the scheduler in CPU mode too: see target/sleepers.h */
};

enum session_event {
    SESSION_CONTINUES,
    SESSION_INPUT,   /* the caller's descriptor is readable */
    SESSION_RESIZED, /* SIGWINCH */
    SESSION_HANGUP,
    SESSION_ENDED, /* by its duration or limit, SIGINT or SIGTERM, or because the target has gone */
};

/* A run so far. */
struct summary {
    const struct session_options *options;
    struct tally tally;
    const struct runtimes *runtimes;
    const struct slow_requests *slow;
    const struct reached_limits *limits;
    bool has_late_probes;   /* or dropped or missing ones */
    enum call_counts calls; /* over the whole run */
    int hz, command_status;
    bool has_ended, has_seen_php, has_usable_php;
    enum php_activity activity; /* only from session_explain() */
    int64_t kernel_ns; /* CPU time of our BPF programs, estimated from a share of their runs */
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
/* Before the first session_run(). */
void session_connect(struct session *session, struct sink sink);
void session_watch_requests(struct session *session, struct request_sink sink);

/*
 * Works until `deadline_ns` (clock_now_ns), an event, or one pass over the ring, whichever is
 * first. `input_fd` may be -1. After SESSION_ENDED every sample has been delivered.
 */
enum session_event session_run(struct session *session, int64_t deadline_ns, int input_fd);
/* Ends the run early, delivering what is left. */
void session_stop(struct session *session);
/* Whether the run has ended, and covered a command from its start to its end. */
bool session_is_whole_command(const struct session *session);
/* For long work between calls of session_run(), which would take the signal. */
bool session_has_ending_signal(void);

/* An empty profile of this run, in the generation of symbols that its samples now have. */
struct profile *session_new_profile(struct session *session);
/*
 * Delivers all that is known now, including waits that have not ended, and puts the interval's
 * times in `info`. Later samples may have another generation of symbols.
 */
void session_end_interval(struct session *session, struct profile_info *info);
/* Puts in the profile of a whole run how many requests started, if probes saw just those. */
void session_count_requests(struct session *session, struct profile *profile);
/* Adds what was learned of the sampled processes. The run must have ended. */
void session_conditions(const struct session *session, condition_list *list);
/* Changes the rate; each sample keeps the weight of the rate that took it. */
int session_set_hz(struct session *session, int hz, struct error *error);
/* For a sink that keeps no sample: later ones may have another generation of symbols. */
void session_renew_symbols(struct session *session);
struct summary session_summary(struct session *session);
/* The same, with a look at what PHP is doing if it has had few samples. */
struct summary session_explain(struct session *session);
struct tracker *session_tracker(struct session *session);
/* See pipeline_stack_of(). */
uint32_t session_stack_of(struct session *session, const struct ring_record *record,
                          uint64_t lineage);
/* NULL unless some are asked for. */
struct variables *session_variables(struct session *session);
