/* Passes on one record of each request: its final one, or at the end its last unfinished one. */
#pragma once

#include "request/record.h"

/* With more unfinished requests the oldest is passed on, and may then come twice. */
#define MAX_UNFINISHED 8192
/* Past this memory, they are held without their events. */
#define MAX_UNFINISHED_BYTES (32U << 20)

struct latest;

struct latest *latest_new(struct request_sink next);
void latest_take(struct latest *latest, const struct request_record *request);
/* Passes on those that never ended, and frees it. */
void latest_finish(struct latest *latest);
