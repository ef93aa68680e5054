/* Keeps the kernel's table of processes right, where fork, exec and exit alone cannot. */
#pragma once

#include "proc/status.h"
#include "target/examiner.h"
#include "target/runtimes.h"
#include "target/sampled.h"

struct tracker {
    struct sampler *sampler;
    struct examiner *examiner;
    struct runtimes runtimes;
    struct sampled sampled;
    pid_list found;      /* PHP processes whose waiting threads have not been looked at yet */
    uint64_t php_seen;   /* processes known to be PHP, refused ones too */
    uint64_t not_ready;  /* ticks on PHP before it was known */
    uint64_t over_limit; /* processes that the table had no room for */
    uint64_t pending;    /* PHP that was still being loaded when we looked */
};

/*
 * Enters these processes in the table and examines those that are not known to be PHP: at once,
 * or else on the examiner's thread. Returns how many were new.
 */
size_t tracker_enter(struct tracker *tracker, const pid_list *pids, bool at_once);
/* Tells the kernel what an exec of this file starts, if it is PHP. Fails if that is refused. */
int tracker_expect(struct tracker *tracker, const char *path, struct error *error);
/* Takes RECORD_EXAMINE and RECORD_PROBE. */
void tracker_on_record(struct tracker *tracker, const struct process_record *record);
void tracker_take_answers(struct tracker *tracker);
/* Takes RECORD_PROCESS: checks the process, and stops its samples if its layout is wrong. */
void tracker_admit(struct tracker *tracker, const struct process_record *record);
/* Emits the RECORD_EXIT of each process for which that was lost. */
void tracker_end_missing(struct tracker *tracker);
/* Learns whether the process has a JIT, if that is known by now. */
enum jit_presence tracker_find_jit(struct tracker *tracker, struct sampled_process *sampled);
/* Lets go of binaries that no longer run. Only when the ring has been drained. */
void tracker_sweep(struct tracker *tracker, int64_t now_ns);
void tracker_free(struct tracker *tracker);
