/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The walker's port for another task: see walker/port.h.
 *
 * bpf_copy_from_user_task() needs a typed pointer to the task, and the verifier lets none into the
 * walker's global functions. So the walker reads from copied pieces. A read that is not there fails
 * and is noted; the entry point fetches what was noted, and walks again until nothing is missing.
 */
#pragma once

#include "bpf/kit/maps.h"

#define READINGS 32
#define MAX_PIECES 4096
#define READING_BYTES (1 << 20)
#define MAX_PIECE_BYTES (MAIN_WINDOW + STRUCT_BYTES)

struct piece_key {
    __u64 address;
    __u32 size, reading;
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

/* One thread's stack, while it is being read. */
struct reading {
    struct walk walk; /* first, so that the port can get here from it */
    struct piece_key key;
    __u32 piece_count, bytes_used, missing, prefixes;
    __u32 stage, last_stage, flags, is_visit;
    int result; /* enum walk_result, or STACK_CHANGED */
    __u64 switches;
    struct stack stack, earlier;
    struct piece pieces[MAX_PIECES];
    __u8 bytes[READING_BYTES + MAX_PIECE_BYTES];
};

MAP(ARRAY, readings, __u32, struct reading, READINGS);
/* A piece's index. Those of finished readings age out. */
MAP(LRU_HASH, pieces, struct piece_key, __u32, 65536);

INLINE struct walk *port_walk(walk_handle handle)
{
    return array_entry(&readings, handle);
}

/* Inlined, it would make the walker need more stack than BPF has. */
static __attribute__((noinline, unused)) long port_read(struct walk *walk, void *to, __u32 size,
                                                        __u64 from)
{
    struct reading *reading = (struct reading *)walk;
    reading->key.address = from;
    reading->key.size = size;
    const __u32 *index = bpf_map_lookup_elem(&pieces, &reading->key);
    if (!index) {
        if (reading->piece_count < MAX_PIECES) {
            bpf_map_update_elem(&pieces, &reading->key, &reading->piece_count, BPF_ANY);
            reading->pieces[reading->piece_count++ % MAX_PIECES] =
                (struct piece){.address = from, .size = size};
            reading->missing++;
        }
        return -1;
    }
    struct piece *piece = &reading->pieces[*index % MAX_PIECES];
    piece->used = 1;
    if (piece->state != PIECE_READ)
        return -1;
    return bpf_probe_read_kernel(to, size, reading->bytes + piece->offset % READING_BYTES);
}
