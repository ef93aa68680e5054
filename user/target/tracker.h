/* Keeps the kernel's table of processes right, where fork, exec and exit alone cannot. */
#pragma once

#include <regex.h>

#include "proc/status.h"
#include "target/examiner.h"
#include "target/runtimes.h"
#include "target/sampled.h"

#define PROBED_LINEAGES 1021

struct tracker {
    struct sampler *sampler;
    struct examiner *examiner;
    struct runtimes runtimes;
    struct sampled sampled;
    const struct rules *rules; /* NULL without --calls */
    const regex_t *match;      /* of the command lines that are wanted, or NULL */
    pid_list found;            /* PHP processes whose waiting threads have not been looked at yet */
    uint64_t php_seen;         /* processes known to be PHP, refused ones too */
    uint64_t usable_seen;      /* not 0 once some PHP was not refused */
    uint64_t not_ready;        /* ticks on PHP before it was known */
    uint64_t over_limit;       /* processes that the table had no room for */
    uint64_t pending;          /* PHP that was still being loaded when we looked */
    /* By their remainder, the latest lineages whose places were found. */
    uint64_t probed_lineages[PROBED_LINEAGES];
    pid_list awaited; /* processes of any other lineage, whose places are being looked for */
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
/* Whether its command line is wanted. `title` stands for that of a process that has gone. */
bool command_line_matches(const regex_t *match, pid_t pid, const char *title);
bool tracker_matches(const struct tracker *tracker, pid_t pid, const char *title);
/* The same, remembered for a while: a process may rename itself. */
bool tracker_wants(struct tracker *tracker, struct sampled_process *sampled, int64_t now_ns);
/* Emits the RECORD_EXIT of each process for which that was lost. */
void tracker_end_missing(struct tracker *tracker);
/* For SAMPLE_MAYBE_JIT. */
bool tracker_may_have_jit_code(struct tracker *tracker, struct sampled_process *sampled);

enum urgency {
    IN_BACKGROUND,
    AT_ONCE,
    WHILE_HELD
};

/* Sets the probes that this process needs, if the run has any. */
void tracker_find_places(struct tracker *tracker, pid_t pid, uint64_t lineage,
                         enum urgency urgency);
/* Whether its calls may have no probes yet. */
bool tracker_awaits_places(const struct tracker *tracker, pid_t pid);
void tracker_apply_places(struct tracker *tracker, struct examination *answer);
/* Lets go of binaries that no longer run. Only when the ring has been drained. */
void tracker_sweep(struct tracker *tracker, int64_t now_ns);
void tracker_free(struct tracker *tracker);
