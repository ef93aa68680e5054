/*
 * A sink's queue and the thread that empties it. No call but courier_free() waits for the sink,
 * and one sink never waits for another.
 */
#pragma once

#include "push/queue.h"
#include "push/sink.h"

struct courier;

struct courier_counts {
    struct ledger ledger;
    uint64_t retries;
    bool failing; /* the last attempt did not deliver */
};

/* It starts with its sink turned off, and with no thread. */
struct courier *courier_new(const struct sink *sink);
/*
 * What is queued goes on under the new settings, or is abandoned if they turn the sink off.
 * http_prepare() or folder_prepare() must have passed them.
 */
void courier_configure(struct courier *courier, const struct sink_config *config);
/* Takes ownership. */
void courier_send(struct courier *courier, struct parcel *parcel);
struct courier_counts courier_counts(struct courier *courier);

/* Has it try at once, and give up at `deadline_ns` (clock_now_ns). */
void courier_finish(struct courier *courier, int64_t deadline_ns);
/* Waits for courier_finish() to take effect, and returns the final counts. */
struct courier_counts courier_free(struct courier *courier);

/* The wait after this many failures in a row; `chance` is from 0 to 1. */
int64_t courier_backoff_ns(unsigned failures, double chance);
