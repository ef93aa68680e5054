/*
 * Follows each thread through its requests and waits, and passes their samples to a sink. Probes
 * mark a request's edges where they can; otherwise its samples tell one request from the next.
 */
#pragma once

#include "base/tally.h"
#include "request/endpoints.h"
#include "request/limits.h"
#include "symbol/copy.h"
#include "symbol/job.h"
#include "symbol/names.h"

#define SLOWEST_LISTED 10
#define MAX_HELD 131072

struct request_options {
    struct endpoint_options endpoints;
    int64_t slower_than_ns;
    uint64_t limit; /* of samples to deliver; 0: none */
    bool label_endpoints;
    bool keeps_idle_waits; /* those between jobs */
    /* Only in memory mode: gives a heap's size and peak, or false. */
    bool (*read_heap)(pid_t pid, uint64_t heap, uint64_t *size, uint64_t *peak);
};

struct slow_requests {
    uint64_t total;
    size_t listed;
    struct slow_request {
        int64_t ns;
        pid_t pid;
        bool finished;
        char *endpoint;
    } slowest[SLOWEST_LISTED + 1]; /* slowest first */
};

struct requests;
struct request_thread;

struct requests *requests_new(const struct request_options *options, const struct names *names,
                              struct tally *tally);
void requests_free(struct requests *requests);
void requests_connect(struct requests *requests, struct sink sink);
/* Has a record made of each request, with symbols of this generation until the next move. */
void requests_watch(struct requests *requests, struct request_sink sink, struct symbols *symbols);

/* Finds the request of a tick, or of a wait that begins. NULL if --endpoint leaves it out. */
struct request_thread *requests_enter(struct requests *requests,
                                      const struct sample_header *header);
/*
 * The same where jobs are looked for: gives the sample's job, if it has one. NULL also for a wait
 * between jobs.
 */
struct request_thread *requests_enter_job(struct requests *requests,
                                          const struct sample_header *header,
                                          const struct job_sighting *sighting);
/* Whether the thread's last sample was in a job. */
bool requests_is_in_job(const struct requests *requests, const struct sample_header *header);
/* Takes the sample that was just entered. A wait stands for 1 << `thinning` like it. */
void requests_add(struct requests *requests, struct request_thread *thread, struct sample sample,
                  uint8_t thinning);
/* Counts a sample that there is no room for. `cause` is for a tick. */
void requests_lose(struct requests *requests, const struct sample *sample,
                   enum tally_counter cause);
/* Counts a sample that cannot be added in the record of its thread's request. */
void requests_note_dropped(struct requests *requests, const struct sample_header *header);
/* Takes a wake, a request's start or end, a fork, or a thread's exit. */
void requests_on_record(struct requests *requests, const struct thread_record *record);
/* Takes the sample with SAMPLE_FACTS that was just entered. `values` may be NULL. */
void requests_take_facts(struct requests *requests, struct request_thread *thread,
                         const struct sample *sample, const struct values_record *values);
/* The low half of an address, and a size. */
struct code_range {
    uint32_t start, size;
};

/* `slots` is the function that makes those for small blocks. A stack was added just before. */
void requests_on_heap(struct requests *requests, const struct heap_record *record,
                      struct code_range slots);
void requests_on_outcome(struct requests *requests, const struct outcome_record *outcome);
/* Probes were removed, so the requests that go on may not be seen to end. */
void requests_lose_marks(struct requests *requests);
/* From now on, two probes may see the start of one request. */
void requests_expect_second_starts(struct requests *requests);
/* Calls up to then may have gone unseen. */
void requests_doubt_calls(struct requests *requests, int64_t until_ns);
/* Whether requests_flush() would hand over a request that hangs. */
bool requests_have_hanging(const struct requests *requests, int64_t now_ns);
void requests_end_process(struct requests *requests, pid_t pid);

/* Delivers a wait up to `now_ns`, when the kernel showed it as going on. */
void requests_confirm_wait(struct requests *requests, pid_t tid, const struct thread *state,
                           int64_t now_ns);
/* Delivers the requests that are slow by `now_ns`; if `is_last`, settles the others too. */
void requests_flush(struct requests *requests, int64_t now_ns, bool is_last);
/* Takes what is still held to another generation of symbols. */
void requests_move(struct requests *requests, struct symbols *into, const struct symbols *from);
/* Those that a probe saw start. */
uint64_t requests_started(const struct requests *requests);
const struct slow_requests *requests_slow(const struct requests *requests);
const struct reached_limits *requests_limits(const struct requests *requests);
/* Whether the limit of samples is reached. */
bool requests_are_enough(const struct requests *requests);
