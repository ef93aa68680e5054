/* One request of one thread, and where its samples go. */
#pragma once

#include "base/array.h"
#include "request/record.h"

struct request {
    uint64_t id; /* never 0 */
    pid_t pid;
    char *endpoint;            /* NULL until a sample shows it; a command-line script has none */
    int64_t start_ns, seen_ns; /* it lasted at least from the one to the other */
    int64_t epoch_ns;          /* PHP's own time of the request; 0 until it has one */
    bool is_marked;            /* a probe saw it start, so one will see it end */
    bool has_ended;            /* by that probe; its samples may go on while it is torn down */
    bool has_finished_script, is_slow;
    ARRAY(struct sample) held; /* until it is known to be slow */

    /* For its record, if those are asked for. */
    struct request_record record;
    int64_t ns_by_state[THREAD_STATES];
    int64_t next_showing_ns; /* while it hangs */
    struct sample failing;   /* where an error came that PHP put off; no `symbols` if none did */
    bool has_run_code, has_lost_calls, is_handed_over;
    bool is_in_worker; /* a script runs on from one request to the next, with one heap */
    bool is_traced;    /* its caller has sampled its trace */
};

/* The end of a sample's path. */
struct sink {
    /* `request` is NULL between requests. Returns false if there is no room for the sample. */
    bool (*take)(void *context, const struct sample *sample, const struct request *request);
    void *context;
};
