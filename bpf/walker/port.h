/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The build names a port's header in WALK_PORT. It declares:
 *
 *   struct walk *port_walk(walk_handle);                              may give NULL
 *   struct cache_bucket *port_bucket(struct walk *, __u32 index);     may give NULL
 *   long port_read(struct walk *, void *to, __u32 size, __u64 from);  0, or negative
 *   long port_read_text(struct walk *, void *to, __u32 size, __u64 from);
 *                                                     the size with its NUL, or negative
 *   long port_send(struct walk *, void *record, __u32 size);          0, or negative
 *
 * One that defines PORT_WANTS_CALLS links bpf/rules/ too: see values.h there.
 *
 * Here are the ways of reading that the walker builds on them.
 */
#pragma once

#include "bpf/walker/walk.h"
#include WALK_PORT

#ifndef __bpf__
#define KEEPS_ADDRESSES(walk) 1
#elif defined(PORT_WANTS_VARIABLES)
#define KEEPS_ADDRESSES(walk) PORT_WANTS_VARIABLES(walk)
#else
#define KEEPS_ADDRESSES(walk) 0
#endif

/* Makes the compiler check the very register that it goes on to use, as the verifier requires. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

INLINE int read_target(struct walk *walk, void *to, __u32 size, __u64 from)
{
    if (port_read(walk, to, size, from) == 0)
        return 1;
    if (!walk->sample.header.fault_address)
        walk->sample.header.fault_address = from;
    return 0;
}

/* 0 if it cannot be read. */
INLINE __u64 read_word(struct walk *walk, __u64 from)
{
    __u64 word = 0;
    return read_target(walk, &word, sizeof(word), from) ? word : 0;
}

INLINE __u8 read_byte(struct walk *walk, __u64 from)
{
    __u8 byte = 0;
    return read_target(walk, &byte, sizeof(byte), from) ? byte : 0;
}

/* Copies the first `size` bytes of a struct. */
INLINE int read_struct(struct walk *walk, __u64 *to, __u64 size, __u64 from)
{
    OPAQUE(size);
    return size <= STRUCT_BYTES && read_target(walk, to, size, from);
}

INLINE __u64 field64(const __u64 *copy, __u32 offset)
{
    return *(const __u64 *)((const char *)copy + (offset & (STRUCT_BYTES - 8)));
}

INLINE __u32 field32(const __u64 *copy, __u32 offset)
{
    return *(const __u32 *)((const char *)copy + (offset & (STRUCT_BYTES - 4)));
}

INLINE __u8 field8(const __u64 *copy, __u32 offset)
{
    return *((const __u8 *)copy + (offset & (STRUCT_BYTES - 1)));
}

INLINE __u32 larger(__u32 a, __u32 b)
{
    return a > b ? a : b;
}

/* The run-time address of this thread's copy of some globals, or 0. */
INLINE __u64 global_address(walk_handle handle, const struct walk *walk, __u64 symbol)
{
    if (!symbol)
        return 0;
    __u64 address = walk->process.bias + symbol;
    return walk->engine.threading == THREADING_NONE ? address : walk_thread_global(handle, address);
}

INLINE int end_walk(struct walk *walk, enum sample_root why)
{
    walk->sample.header.root = why;
    return 1;
}

/* Puts the number of the call in place of its rule's, and notes where its frame is. */
INLINE __u32 number_call(struct walk *walk, __u32 line)
{
    __u32 call = walk->call_count + 1;
    if (call > MAX_MARKED_CALLS)
        return line & LINE_MASK;
    walk->call_count = call;
    walk->call_rules[call & MAX_MARKED_CALLS] = line >> CALL_SHIFT_IN_LINE;
    if (call <= MAX_CALLS_WITH_VALUES)
        walk->call_frames[call % MAX_CALLS_WITH_VALUES] = walk->inner_frame;
    return call << CALL_SHIFT_IN_LINE | (line & LINE_MASK);
}

/* Returns non-zero if the sample is full. */
INLINE int push_frame(struct walk *walk, __u32 function, __u32 line)
{
    __u64 count = walk->sample.header.frame_count;
    OPAQUE(count);
    if (count >= MAX_FRAMES)
        return end_walk(walk, ROOT_TOO_DEEP);
#ifdef PORT_WANTS_CALLS
    if (line > LINE_MASK && PORT_WANTS_CALLS(walk))
        line = number_call(walk, line);
#endif
    walk->sample.frames[count] = (struct frame){.function = function, .line = line};
    if (KEEPS_ADDRESSES(walk) && count < ADDRESSED_FRAMES)
        walk->addresses[count] = walk->inner_frame;
    walk->sample.header.frame_count = count + 1;
    return 0;
}
