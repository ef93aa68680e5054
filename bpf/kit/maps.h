/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The maps of both of the kit's objects. bpftool cannot read a ring, so names and counts stay in
 * maps. user/kit/fold.awk knows their fields by name.
 */
#pragma once

#include "bpf/kit/abi.h"
#include "bpf/map.h"

#define SLOT_BITS 8
#define CACHE_BUCKETS 32768
#define SHORT_STRING 184

/* The start of a string_record. */
struct short_string {
    __u16 type, size;
    __u32 id;
    char text[SHORT_STRING];
};

/* A node of the call tree. Its key is a hash of the path to it; 0 is the root. */
struct call {
    __u64 caller;
    __u32 function, unused;
};

struct stack {
    __u64 leaf;
    enum sample_root root;
    __u8 compiling, collecting, waiting, unused;
};

/* In `threads`, by the kernel's thread id. */
struct seen_thread {
    struct stack stack; /* while it stays off the CPU, this is its stack */
    __u64 switches;     /* one more than it had made by then; 0 if `stack` says nothing */
    __u64 visits_mark;  /* see time_limit.h */
    __u32 visitor;      /* one more than the CPU whose visitor is to read it */
    __u16 is_idle;      /* it waits outside PHP code */
    __u16 is_done;
};

struct totals {
    __u64 rounds;          /* of the iterator */
    __u64 ticks, ticks_ns; /* of the timer */
    __u64 changed, unvisited, too_slow, unreadable, wrong_layout, no_room;
};

MAP(ARRAY, capture, __u32, struct capture, 1);
MAP(ARRAY, engine, __u32, struct engine, 1);
MAP(ARRAY, name_cache, __u32, struct cache_bucket, CACHE_BUCKETS);
MAP(LRU_HASH, threads, __u32, struct seen_thread, 16384);
MAP(HASH, strings, __u32, struct short_string, 32768);
MAP(HASH, long_strings, __u32, struct string_record, 512);
MAP(HASH, functions, __u32, struct function_record, 32768);
MAP(HASH, calls, __u64, struct call, 131072);
MAP(HASH, stacks, struct stack, __u64, 32768);
MAP(ARRAY, totals, __u32, struct totals, 1);

#define ADD_TO_TOTAL(field, amount)                                                                \
    do {                                                                                           \
        struct totals *totals_ = array_entry(&totals, 0);                                          \
        if (totals_)                                                                               \
            __sync_fetch_and_add(&totals_->field, amount);                                         \
    } while (0)

/* The parts of the walker's port (walker/port.h) that the two objects have in common. */

INLINE struct cache_bucket *port_bucket(struct walk *walk, __u32 index)
{
    return array_entry(&name_cache, index);
}

/* Only walk_request() reads C strings, and the kit does not call it. */
INLINE long port_read_text(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return -1;
}

INLINE long port_send(struct walk *walk, void *record, __u32 size)
{
    if (record == &walk->function)
        return bpf_map_update_elem(&functions, &walk->function.id, record, BPF_ANY);
    if (size < sizeof(struct short_string))
        return bpf_map_update_elem(&strings, &walk->string.id, &walk->string, BPF_ANY);
    return bpf_map_update_elem(&long_strings, &walk->string.id, &walk->string, BPF_ANY);
}
