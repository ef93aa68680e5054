/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The state of one reading of variables. */
#pragma once

#include "bpf/variables/abi.h"
#include "bpf/walker/walk.h"

/* The frame whose variables are being read. */
struct open_frame {
    __u64 address, names;
    __u64 table;  /* its symbol table, if it has one */
    __u64 object; /* $this */
    __u64 hidden; /* a bit for each sensitive slot; the last stands for all further ones */
    __u32 count;
    struct frame_code code;
};

enum members {
    MEMBERS_NONE,
    MEMBERS_LOCALS,
    MEMBERS_ELEMENTS,
    MEMBERS_PACKED,
    MEMBERS_DECLARED,
    MEMBERS_DYNAMIC,
};

/* The container whose members are being put. */
struct open_container {
    __u32 offset, number; /* of its item */
    __u32 members;        /* enum members */
    __u32 position, end, found, most, declared;
    __u8 levels, is_cut;
    __u64 address, data;
};

struct variable_reader {
    struct value_layout values;
    struct variable_layout layout;
    __u32 text_bytes, item_count;
    struct open_frame frame;
    struct open_container container;
    __u64 place;  /* where walk.zval was read from */
    __u64 cursor; /* of a search */
    __u32 was_reference;
    struct item next; /* as it is put together */
    struct variables_record record;
};

/* After walk_stack(): fills in the port's record. */
int walk_variables(walk_handle handle);
