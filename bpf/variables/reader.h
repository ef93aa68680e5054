/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reads variables into a record: first those that were asked for and the frames, then their
 * members, level by level, so that a full record lacks only the deepest. The record is its own
 * queue. A port with variables declares, besides what rules need:
 *
 *   PORT_WANTS_VARIABLES(walk)
 *   const struct variable_plan *port_variable_plan(struct walk *);      these may give NULL
 *   const struct variable_layout *port_variable_layout(struct walk *);
 *   struct variable_reader *port_variable_reader(struct walk *);
 */
#pragma once

#include "bpf/rules/values.h"
#include "bpf/variables/state.h"

/* Types of walk.zval for what is no value. */
#define ZVAL_OF_KIND(kind) (0x200 + (kind))

INLINE struct variable_reader *reader_of(struct walk *walk)
{
    return walk && PORT_WANTS_VARIABLES(walk) ? port_variable_reader(walk) : 0;
}

INLINE int set_no_value(struct walk *walk, enum item_kind why)
{
    return set_zval(walk, ZVAL_OF_KIND(why), 0);
}

INLINE __u32 padded(__u32 size)
{
    return (size + 7) & ~7U;
}

INLINE struct item *item_at(struct variable_reader *reader, __u64 offset)
{
    if (offset >= MAX_ITEMS_BYTES)
        return 0;
    OPAQUE(offset);
    return (struct item *)((char *)reader->record.items + (offset & (MAX_ITEMS_BYTES - 8)));
}

/* The verifier must see the very index that is used bounded. */
INLINE __u64 addressed(__u64 index)
{
    OPAQUE(index);
    return index % ADDRESSED_FRAMES;
}

/* Where a frame of the sample lies; 0 if it has no name, or is a call with no frame. */
INLINE __u64 frame_address(const struct walk *walk, __u32 index)
{
    __u32 count = walk->sample.header.frame_count, next = index + 1;
    if (index >= count || index >= ADDRESSED_FRAMES ||
        walk->sample.frames[addressed(index)].function < FIRST_ID)
        return 0;
    __u64 address = walk->addresses[addressed(index)];
    return next < count && address == walk->addresses[addressed(next)] ? 0 : address;
}

/* items.c. read_field(), checked once by the verifier instead of at each use. */
__u64 variables_field(walk_handle handle, __u64 base, __u32 offset);
/* Reads a zval, or what it leads to, into walk.zval. It takes what a look-up returns. */
int variables_load(walk_handle handle, __u64 address);
/* Appends reader.next, with walk.zval and this name, if any. Non-zero if the record is full. */
int variables_put(walk_handle handle, __u64 name);
int variables_describe(walk_handle handle);
/* Returns the string's whole length, or a negative enum item_kind less one. */
int variables_put_text(walk_handle handle, __u64 string, __u32 limit);
/* Whether a register holds this, or up to `reach` less. */
int variables_in_register(walk_handle handle, __u64 value, __u32 reach);

/* locals.c. Sets reader.frame to a frame of the sample. Returns 0 if it can have no variables. */
int variables_enter_frame(walk_handle handle, __u32 index);
int variables_describe_code(walk_handle handle, __u32 index);
int variables_put_frame(walk_handle handle, __u32 index, __u32 levels);
/* Loads a variable of reader.frame, and describes it in reader.next. Returns its name. */
__u64 variables_load_local(walk_handle handle, __u32 slot);
/* Makes walk.step the key that this string is. Returns 0 if it cannot be read. */
int variables_set_key(walk_handle handle, __u64 string);

/* secrets.c. As open_frame.hidden. */
__u64 variables_hidden_slots(walk_handle handle, __u64 func);
__u64 variables_hidden_by(walk_handle handle, __u64 zval);
__u64 variables_next_includer(walk_handle handle);
/* The function whose variables a frame of included code has, or 0 if it is not found. */
__u64 variables_includer(walk_handle handle, __u64 frame);
int variables_is_secret_class(walk_handle handle, __u64 class);

/* members.c. These return non-zero when there is no more to do. */
int variables_open_some(walk_handle handle);
int variables_open_next(walk_handle handle);
int variables_put_member(walk_handle handle);

/* asked.c */
int variables_begin(walk_handle handle);
int variables_add_frame(walk_handle handle, __u32 index);
int variables_answer(walk_handle handle, __u32 index);
int variables_search(walk_handle handle, __u32 is_frame, __u64 function);
int variables_search_some(walk_handle handle, __u32 is_frame, __u64 function);
int variables_try_next(walk_handle handle, __u32 is_frame, __u64 function);
int variables_load_static(walk_handle handle, __u64 class);
int variables_follow(walk_handle handle, __u32 index);
int variables_take_step(walk_handle handle);
