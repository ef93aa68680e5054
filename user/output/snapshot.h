/* The output of `oneshot`: threads with the same stack together, the oldest request first. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/snapshot.h"

/* It reorders the snapshot's threads. */
void snapshot_write(FILE *out, struct snapshot *snapshot, bool json);

/* Neighbours in a list of threads. */
struct snapshot_group {
    const struct snapshot_thread *threads;
    size_t count;
};

typedef ARRAY(struct snapshot_group) snapshot_group_list;

/* Sorts `threads`, and groups those that do the same. `compare` orders two of the groups. */
snapshot_group_list snapshot_make_groups(snapshot_thread_list *threads,
                                         int (*compare)(const void *, const void *));
void snapshot_print_frames(FILE *out, const struct symbols *symbols,
                           const struct snapshot_thread *thread);
json_t *snapshot_frames_json(const struct symbols *symbols, const struct snapshot_thread *thread);
