/* The inside of a session, for this module's own files. */
#pragma once

#include "native/native.h"
#include "sampler/outside.h"
#include "session/allowance.h"
#include "session/roster.h"
#include "session/scope.h"
#include "session/slow.h"
#include "session/waits.h"

struct session {
    const struct session_options *options;
    struct scope scope;
    struct sampler *sampler;
    struct runtimes runtimes;
    struct tracker tracker;
    pid_list php_at_start;
    observation_handler *on_tick; /* if set, it takes the place of the profile */
    void *on_tick_context;

    struct profile *profile;
    struct allowance allowance;
    struct names *names;
    size_t bytes_since_retiring; /* of records, since names_retire() */
    struct stacks *stacks;
    struct roster *roster;
    struct outside *outside; /* NULL until it is needed */
    struct waits *waits;     /* NULL in CPU mode */
    struct slow *slow;       /* NULL without --slower-than */
    struct native_symbolizer *native;
    struct native_record **native_by_cpu;

    struct tally tally;       /* what user space counts */
    struct counters counters; /* the kernel's, at the last pass */
    int hz;
    int signals, ending_signal;
    sigset_t original_mask;
    bool stopped;
    int64_t start_ns, profile_start_ns, end_ns, epoch_offset_ns;
    int64_t last_pass_ns, last_rescan_ns, last_touch_ns, thinning_seen_ns;
    int64_t thread_listing_ns; /* the CPU time that the last one took */
    uint64_t missed_at_rescan;
    size_t refusals_shown;
};

/* records.c: from the ring to the profile. */
void session_on_record(void *context, const void *record, size_t size);
/* Only when the ring can hold nothing from before the names were last retired. */
void session_bound_names(struct session *session);
void session_pass_on(void *context, const struct observation *observation);
void session_deliver(void *context, const struct observation *observation);
/* Returns NULL for a process that is refused. */
struct member *session_admit(struct session *session, const struct process_record *record);
void session_dismiss(struct session *session, struct member *member);
/* Leaves the stack 0 if --endpoint does not want the sample, or the profile has no room. */
struct observation session_observe(struct session *session, struct member *member,
                                   const struct sample_record *sample);
/* `since` is the kernel's mark of the wait, and `from` the time that it is counted from. */
void session_begin_wait(struct session *session, struct member *member,
                        const struct sample_record *sample, uint64_t since, int64_t from);

/* sleepers.c: waits that the scheduler's hook has not walked are read from outside. */
/* As outside_walk(). */
int session_read_thread(struct session *session, pid_t pid, pid_t tid,
                        struct sample_record **sample);
/* Admits the process if it has not been sampled yet. NULL if it has gone or is refused. */
struct member *session_member(struct session *session, pid_t pid);
void session_adopt_sleepers(struct session *session, pid_t pid, int64_t from);
void session_claim_long_waits(struct session *session);

/* sweep.c; only when the ring has been drained. */
void session_sweep_runtimes(struct session *session);

/* summary.c */
void session_show_refusals(struct session *session);
