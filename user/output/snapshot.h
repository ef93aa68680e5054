/* The output of `oneshot`: threads with the same stack together, the oldest request first. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/snapshot.h"

/* It reorders the snapshot's threads. */
void snapshot_write(FILE *out, struct snapshot *snapshot, bool json);

/* 0 if the two belong in one group. */
int snapshot_compare_activity(const struct snapshot_thread *a, const struct snapshot_thread *b);
void snapshot_print_frames(FILE *out, const struct symbols *symbols,
                           const struct snapshot_thread *thread);
json_t *snapshot_frames_json(const struct symbols *symbols, const struct snapshot_thread *thread);
