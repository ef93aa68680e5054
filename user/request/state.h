/* The inside of `struct requests`, for this module's own files. */
#pragma once

#include "base/hash.h"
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

struct request_thread {
    UT_hash_handle hh;
    pid_t pid, tid;
    struct request request; /* its id is 0 between requests */
    struct request_cache cache;
    struct wait wait;
    int64_t forked_ns; /* 0 if that was not seen */
    bool is_forked_in_request;
};

struct requests {
    struct request_options options;
    const struct names *names;
    struct tally *tally;
    struct sink sink;
    struct request_sink records;
    struct symbols *symbols; /* the generation of what is held */
    struct endpoints *endpoints;
    /* Main threads, then the others: apart, so that a process's exit seldom needs a search. */
    struct request_thread *threads[2];
    uint64_t last_id, delivered, started;
    size_t held, events;
    int64_t calls_exact_since_ns;
    struct slow_requests slow;
};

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
void request_deliver(struct requests *requests, struct request_thread *thread,
                     struct sample sample);
