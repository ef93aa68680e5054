/* The inside of `struct requests`, for this module's own files. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"
#include "request/heap_growth.h"
#include "request/requests.h"

/* Time off the CPU that has begun and not yet ended. */
struct wait {
    struct sample sample; /* it is delivered up to sample.time_ns */
    int64_t since_ns;     /* as the kernel has it; 0 if there is no wait */
    uint8_t thinning;
};

/* What is worked out once for a request, and not for each of its samples. */
struct request_cache {
    uint32_t method, path; /* the walker's ids of its endpoint */
    bool is_wanted;        /* by --endpoint */
    enum {
        PLACE_UNASKED,
        PLACE_REFUSED_WHILE_SHORT,
        PLACE_REFUSED,
        PLACE_GIVEN
    } place; /* among the limited number of endpoints */
    uint32_t generation, plain_labels, labels;
};

/* A job that can suspend, and is not seen for this long, has ended. */
#define MAX_SUSPENSION_NS (60 * NS_PER_S)
#define UNNAMED 2ULL /* in a frame's address: samples that lack the name are followed apart */

/* What a request_thread has that stands for one job. */
struct job {
    struct request_thread *thread; /* that runs it; NULL if this is a real one */
    struct request_thread *next_bound;
    struct job_place {
        uint64_t frame;
        pid_t pid, tid;
    } place;
    uint64_t key;
    enum job_role role;
    int64_t before_ns; /* its thread's last sample before it; 0 if there was none */
    bool can_suspend;  /* so it outlasts samples that do not show it */
    bool is_piece;     /* of one that can, but has no id */
    bool has_id, is_unlisted;
    bool has_left; /* its thread has done something else meanwhile */
};

struct thread_jobs {
    struct request_thread *current; /* of its last sample, or NULL */
    struct request_thread *bound;   /* those that end when a stack lacks them */
    size_t count;
    int64_t sampled_ns;
    uint64_t ended_key; /* of the last request of HTTP with an id */
    bool is_worker;
};

struct request_thread {
    UT_hash_handle hh;
    pid_t pid, tid;
    struct request request; /* its id is 0 between requests */
    struct request_cache cache;
    struct wait wait;
    struct thread_heap *heap; /* in memory mode */
    int64_t forked_ns;        /* 0 if that was not seen */
    bool is_forked_in_request;
    struct job job;
    struct thread_jobs jobs;
};

#define JOBS 2 /* in requests.threads */

struct requests {
    struct request_options options;
    const struct names *names;
    struct tally *tally;
    struct sink sink;
    struct request_sink records;
    struct symbols *symbols; /* the generation of what is held */
    struct endpoints *endpoints;
    /* Main threads, then the others: apart, so that a process's exit seldom needs a search. */
    struct request_thread *threads[JOBS + 1];
    uint64_t last_id, delivered, started;
    size_t held, events;
    int64_t calls_exact_since_ns;
    bool expects_second_starts;
    struct slow_requests slow;
    struct reached_limits limits;
};

/* requests.c */
void request_begin(struct requests *requests, struct request_thread *thread, int64_t time_ns);
void request_end(struct requests *requests, struct request_thread *thread, bool finished);
void request_thread_free(struct request_thread *thread);
void sample_move(struct sample *sample, struct symbols *into, struct symbol_copier *copier);

/* memory.c */
void memory_hold(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample);
void memory_take_steps(struct requests *requests, struct request_thread *thread,
                       const struct heap_record *record, struct code_range slots);
/* Looks from outside at a heap that took a block and has needed no pages since. */
void memory_settle(struct requests *requests, struct request_thread *thread, int64_t now_ns,
                   bool is_last);
void memory_move(struct thread_heap *heap, struct symbols *into, struct symbol_copier *copier);
void memory_free(struct thread_heap *heap);

/* probed.c. For a request that is over: PHP exits at once if it runs far past its limit. */
void probed_settle_failure(struct requests *requests, struct request *request);

/* jobs.c */
/* Gives the sample's job, or else `thread`; NULL for a wait that is left out. */
struct request_thread *jobs_enter(struct requests *requests, struct request_thread *thread,
                                  const struct sample_header *header,
                                  const struct job_sighting *sighting);
void jobs_end(struct requests *requests, struct request_thread *thread, bool finished);
bool job_has_lapsed(const struct request_thread *job, int64_t now_ns);
void jobs_flush(struct requests *requests, int64_t now_ns, bool is_last);

/* waits.c */
void wait_begin(struct wait *wait, const struct sample *sample, uint8_t thinning);
void wait_report(struct requests *requests, struct request_thread *thread, int64_t until_ns);

/* slow.c: --slower-than. Without it, every sample passes. */
void slow_filter(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample);
void slow_review(struct requests *requests, struct request_thread *thread);
void slow_settle(struct requests *requests, struct request_thread *thread, bool finished);

/* records.c */
void record_note(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample);
void record_take_outcome(struct requests *requests, struct request_thread *thread,
                         const struct outcome_record *outcome);
bool record_is_due(const struct requests *requests, const struct request_thread *thread,
                   int64_t now_ns);
/* Hands over one that hangs, or that seems to have ended. */
void record_review(struct requests *requests, struct request_thread *thread, int64_t now_ns,
                   bool is_last);
void record_close(struct requests *requests, struct request_thread *thread);
void record_move(struct request_record *record, struct symbols *into, const struct symbols *from,
                 struct symbol_copier *copier);

/* delivery.c */
/* Its endpoint, or OTHER_ENDPOINTS if that has no place. */
const char *request_endpoint_label(struct requests *requests, struct request_thread *thread);
/* Those of the sample, with the endpoint of its request, which must have one. */
uint32_t request_labels(struct requests *requests, struct request_thread *thread,
                        const struct sample *sample);
void request_deliver(struct requests *requests, struct request_thread *thread,
                     struct sample sample);
