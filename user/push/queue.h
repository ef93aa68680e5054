/*
 * A queue of uploads, bounded in bytes, that accounts for each one and knows when to try again.
 * It takes no lock and reads no clock.
 */
#pragma once

#include "push/destination.h"

#define NEVER INT64_MAX

enum upload_outcome {
    UPLOAD_DELIVERED,
    UPLOAD_QUEUE_FULL,
    UPLOAD_EXPIRED,
    UPLOAD_REJECTED,
    UPLOAD_ABANDONED, /* the agent stopped, or the destination was taken out of the configuration */
    UPLOAD_OUTCOMES
};

/* "delivered", "queue_full", "expired", "rejected", "abandoned" */
const char *upload_outcome_name(enum upload_outcome outcome);

struct amount {
    uint64_t profiles, requests, bytes;
    int64_t profiled_ns;
};

struct queue_counts {
    struct amount finished[UPLOAD_OUTCOMES];
    struct amount waiting; /* its bytes are memory; those of the others are payload */
    uint64_t retries;
    bool failing; /* the last attempt did not deliver */
};

struct queue {
    struct upload *uploads; /* oldest first */
    struct upload *taken;   /* still waiting, but not to be pushed out */
    size_t limit;
    struct queue_counts counts;
    unsigned failures; /* in a row */
    int64_t due_ns;
    unsigned short random[3]; /* for erand48() */
};

/* Takes ownership. Past the limit the oldest go, since recent profiles are worth more. */
void queue_add(struct queue *queue, struct upload *upload);
/* When the next attempt may start; NEVER if nothing waits. */
int64_t queue_due_ns(const struct queue *queue);
/* Forgets the failures so far. */
void queue_hurry(struct queue *queue);
/* The oldest upload. One of the two calls below must follow before the next is taken. */
const struct upload *queue_take(struct queue *queue);
void queue_finish_taken(struct queue *queue, enum upload_outcome outcome);
void queue_end_attempt(struct queue *queue, enum attempt_result result, int64_t now_ns,
                       int64_t retry_after_ns);
/* Finishes all but the taken one. */
void queue_finish_rest(struct queue *queue, enum upload_outcome outcome);
