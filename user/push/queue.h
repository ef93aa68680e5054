/* A queue of uploads, bounded in bytes, that accounts for each one. It takes no lock. */
#pragma once

#include <stdbool.h>

#include "push/upload.h"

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
    uint64_t profiles, bytes;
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
};

/* Takes ownership. Past the limit the oldest go, since recent profiles are worth more. */
void queue_add(struct queue *queue, struct upload *upload);
/* The oldest upload, or NULL. It must be finished or returned before the next is taken. */
const struct upload *queue_take(struct queue *queue);
void queue_finish_taken(struct queue *queue, enum upload_outcome outcome);
/* Puts it first again, or last so that it does not hold up the others. */
void queue_return_taken(struct queue *queue, bool last);
/* Finishes all but the taken one. */
void queue_finish_rest(struct queue *queue, enum upload_outcome outcome);
