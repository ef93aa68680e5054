/*
 * A destination's queue and the thread that empties it. No call but sender_free() waits for the
 * destination, and one destination never waits for another.
 */
#pragma once

#include "push/queue.h"

struct sender;

/* It starts with its destination turned off. */
struct sender *sender_new(const struct destination *destination);
/*
 * What is queued goes on under the new settings, or is abandoned if they turn the destination off.
 * http_prepare() or folder_prepare() must have passed them.
 */
void sender_configure(struct sender *sender, const struct destination_config *config);
/* Takes ownership. */
void sender_send(struct sender *sender, struct upload *upload);
struct queue_counts sender_counts(struct sender *sender);

/* Has it try at once, and give up at `deadline_ns` (clock_now_ns). */
void sender_finish(struct sender *sender, int64_t deadline_ns);
/* Waits for sender_finish() to take effect, and returns the final counts. */
struct queue_counts sender_free(struct sender *sender);
