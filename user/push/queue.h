/* A queue of parcels, bounded in bytes, that accounts for each one. It takes no lock. */
#pragma once

#include <stdbool.h>

#include "push/parcel.h"

enum fate {
    FATE_DELIVERED,
    FATE_QUEUE_FULL,
    FATE_EXPIRED,
    FATE_REJECTED,
    FATE_ABANDONED, /* the agent stopped, or the sink was taken out of the configuration */
    FATES
};

/* "delivered", "queue_full", "expired", "rejected", "abandoned" */
const char *fate_name(enum fate fate);

struct amount {
    uint64_t profiles, bytes;
    int64_t profiled_ns;
};

struct ledger {
    struct amount settled[FATES];
    struct amount waiting; /* its bytes are memory; those of the others are payload */
};

struct queue {
    struct parcel *parcels; /* oldest first */
    struct parcel *taken;   /* still waiting, but not to be pushed out */
    size_t limit;
    struct ledger ledger;
};

/* Takes ownership. Past the limit the oldest go, since recent profiles are worth more. */
void queue_add(struct queue *queue, struct parcel *parcel);
/* The oldest parcel, or NULL. It must be settled or returned before the next is taken. */
const struct parcel *queue_take(struct queue *queue);
void queue_settle_taken(struct queue *queue, enum fate fate);
/* Puts it first again, or last so that it does not hold up the others. */
void queue_return_taken(struct queue *queue, bool last);
/* Settles all but the taken one. */
void queue_settle_rest(struct queue *queue, enum fate fate);
