/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The walker's port for another task: see walker/port.h.
 *
 * bpf_copy_from_user_task() needs a typed pointer to the task, and the verifier lets none into the
 * walker's global functions. So the walker reads from a snapshot. A read that is not there fails
 * and is noted; the entry point fetches what was noted, and walks again until nothing is missing.
 */
#pragma once

#include "bpf/kit/maps.h"

#define SNAPSHOTS 32
#define MAX_PIECES 4096
#define SNAPSHOT_BYTES (1 << 20)
#define MAX_PIECE_BYTES (MAIN_WINDOW + STRUCT_BYTES)

struct piece_key {
    __u64 address;
    __u32 size, snapshot;
};

enum piece_state {
    PIECE_NEW,
    PIECE_READ,
    PIECE_UNREADABLE
};

struct piece {
    __u64 address;
    __u32 offset;
    __u16 size;
    __u8 state; /* enum piece_state */
    __u8 used;  /* by the last walk */
};

struct snapshot {
    struct walk walk; /* first, so that the port can get here from it */
    struct piece_key key;
    __u32 piece_count, bytes_used, missing, scopes;
    __u32 stage, last_stage, flags, is_visit;
    int result; /* enum walk_result, or STACK_CHANGED */
    __u64 switches;
    struct stack stack, earlier;
    struct piece pieces[MAX_PIECES];
    __u8 bytes[SNAPSHOT_BYTES + MAX_PIECE_BYTES];
};

KIT_MAP(ARRAY, snapshots, __u32, struct snapshot, SNAPSHOTS);
/* A piece's index. Those of finished snapshots age out. */
KIT_MAP(LRU_HASH, pieces, struct piece_key, __u32, 65536);

INLINE struct walk *port_walk(walk_handle handle)
{
    return entry_at(&snapshots, handle);
}

/* Inlined, it would make the walker need more stack than BPF has. */
static __attribute__((noinline, unused)) long port_read(struct walk *walk, void *to, __u32 size,
                                                        __u64 from)
{
    struct snapshot *snapshot = (struct snapshot *)walk;
    snapshot->key.address = from;
    snapshot->key.size = size;
    const __u32 *index = bpf_map_lookup_elem(&pieces, &snapshot->key);
    if (!index) {
        if (snapshot->piece_count < MAX_PIECES) {
            bpf_map_update_elem(&pieces, &snapshot->key, &snapshot->piece_count, BPF_ANY);
            snapshot->pieces[snapshot->piece_count++ % MAX_PIECES] =
                (struct piece){.address = from, .size = size};
            snapshot->missing++;
        }
        return -1;
    }
    struct piece *piece = &snapshot->pieces[*index % MAX_PIECES];
    piece->used = 1;
    if (piece->state != PIECE_READ)
        return -1;
    return bpf_probe_read_kernel(to, size, snapshot->bytes + piece->offset % SNAPSHOT_BYTES);
}
