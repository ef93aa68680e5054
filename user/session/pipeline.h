/* Takes each record of the ring to its place: a sample goes by its symbols to its request. */
#pragma once

#include "native/native.h"
#include "request/requests.h"
#include "rule/calls.h"
#include "rule/jobs.h"
#include "target/launch.h"
#include "target/tracker.h"
#include "variable/variables.h"

struct pipeline_options {
    struct request_options requests;
    struct call_options calls;
    const struct rules *jobs; /* NULL if none are looked for */
    bool jobs_split_requests; /* else a server's request keeps all its samples */
    const struct launch *launch;
    int max_depth;
    bool lines, waits;
    size_t max_symbol_bytes;
};

struct pipeline {
    struct pipeline_options options;
    struct tracker *tracker;
    struct native_symbolizer *native; /* NULL without --native; the pipeline frees it */
    struct names *names;
    struct calls *calls; /* NULL without --calls */
    struct job_finder *jobs;
    uint64_t call_losses; /* the kernel's count, when it was last seen */
    int64_t call_lost_ns;
    struct variables *variables; /* NULL if none are asked for; the pipeline frees it */
    struct stacks *stacks;
    struct symbols *symbols;
    struct requests *requests;
    struct tally tally; /* what user space counts */
    int64_t last_touch_ns;
};

struct pipeline *pipeline_new(const struct pipeline_options *options, struct tracker *tracker);
void pipeline_free(struct pipeline *pipeline);
record_handler pipeline_take;
/* The stack of a sample that belongs to no request; 0 if the store has no room for it. */
uint32_t pipeline_stack_of(struct pipeline *pipeline, const struct ring_record *record,
                           uint64_t lineage);
/* Sets dropped probes again when that is due. The ring must have been drained. */
void pipeline_review_probes(struct pipeline *pipeline, int64_t now_ns);
/* Goes on in a new generation of symbols, if this one has grown large. */
void pipeline_renew_symbols(struct pipeline *pipeline);
