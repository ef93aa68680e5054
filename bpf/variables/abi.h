/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Variables by name: what is asked for, and the record that answers. */
#pragma once

#include "bpf/abi.h"

#define MAX_ASKED_VARIABLES 8
#define MAX_FRAMES_WITH_LOCALS 64
#define MAX_VARIABLES_OF_FUNCTION 256
#define MAX_MEMBERS 32 /* of one array or object */
#define MAX_ITEM_TEXT 1024
#define MAX_ITEM_NAME 256
#define MAX_ITEMS_BYTES 65536

enum variable_scope {
    SCOPE_GLOBAL,
    SCOPE_LOCAL,
    SCOPE_THIS,
    SCOPE_STATIC,
};

struct asked_variable {
    __u32 scope, unused;         /* enum variable_scope */
    __u64 function;              /* its FUNCTION_KEY, for a local or $this */
    struct path_step class_name; /* in lower case, for a static property */
    struct path_step name;
    struct value_path path; /* only its steps count */
};

/* The one entry of `variable_plan`. Levels are how far down arrays and objects are opened. */
struct variable_plan {
    __u16 count, text_bytes;
    __u8 levels, local_levels;
    __u8 has_locals;
    __u8 skips_waits; /* user space reads those */
    struct asked_variable asked[MAX_ASKED_VARIABLES];
};

// clang-format off
/* The members of struct variable_layout: a new one here is a new ABI. */
#define VARIABLE_LAYOUT_FIELDS(NEEDED, FIELD, FLAG)                                                \
    NEEDED(eg_symbol_table) NEEDED(eg_class_table) NEEDED(frame_symbol_table) NEEDED(func_vars)    \
    NEEDED(func_try_count) NEEDED(class_property_count) NEEDED(class_default_statics)              \
    NEEDED(property_class) NEEDED(string_hash) NEEDED(is_null) NEEDED(is_false) NEEDED(is_true)    \
    NEEDED(is_double) NEEDED(is_indirect) FIELD(cg_map_ptr_base) FIELD(class_statics)              \
    FIELD(func_attributes) FIELD(attribute_lcname) FIELD(attribute_offset) FLAG(acc_enum)          \
    FLAG(call_has_symbol_table)
// clang-format on

/* In `variable_layouts`, by engine. A flag that this PHP lacks is 0. */
struct variable_layout {
    __u8 is_usable;
    __u8 map_ptr_bias;        /* what to take from an offset into CG(map_ptr_base) */
    __u8 map_ptr_is_indirect; /* a map_ptr that is no offset points to a pointer */
    __u8 lists_by_offset;     /* PHP lists properties in the order of their places */
    VARIABLE_LAYOUT_FIELDS(LAYOUT_MEMBER, LAYOUT_MEMBER, LAYOUT_MEMBER)
};

enum item_kind {
    ITEM_UNREADABLE,
    ITEM_TORN,
    ITEM_SENSITIVE,
    ITEM_UNSET,
    ITEM_NOT_RUNNING, /* its function is not on the stack */
    ITEM_NOT_FOUND,   /* its function has no such variable, or its class no such property */
    ITEM_NO_CLASS,
    ITEM_IN_JIT,
    ITEM_NULL,
    ITEM_BOOL,
    ITEM_INT,
    ITEM_FLOAT,    /* `number` has its bits */
    ITEM_STRING,   /* `number` is its whole length */
    ITEM_ARRAY,    /* `number` is its count */
    ITEM_OBJECT,   /* the text is its class, and `number` how many properties that declares */
    ITEM_ENUM,     /* the same */
    ITEM_RESOURCE, /* `number` is its id */
    ITEM_FRAME,    /* `number` is its place in the sample, and the text a struct frame_code */
};

enum item_flag {
    ITEM_IS_WHOLE = 1 << 0,    /* each of its members is in the record */
    ITEM_HAS_INDEX = 1 << 1,   /* its key is `index`, and not its name */
    ITEM_NAME_IS_CUT = 1 << 2, /* at MAX_ITEM_NAME */
    ITEM_KEEPS_MORE = 1 << 3,  /* an object with state in C, which is not read */
};

/* What a local variable itself holds, wherever its path leads. */
enum holding {
    HOLDS_FOR_SURE, /* it is no local, or holds a reference or a resource */
    HOLDS_SCALAR,   /* or nothing */
    HOLDS_STRING_OR_ARRAY,
    HOLDS_OBJECT,
};

#define NO_PARENT 0xffff

/* Its name follows it, and then its text, each padded to whole words. */
struct item {
    __u8 kind, flags; /* enum item_kind, enum item_flag */
    __u8 levels;
    __u8 asked;   /* the number of the variable that it answers, from 1; or 0 */
    __u16 parent; /* the number of an earlier item, from 0 */
    __u16 name_size, text_size;
    __u8 holding, unused; /* enum holding */
    __u32 slot;           /* of a local in its frame, or a declared property's place in a list */
    __u64 number, index;
    __u64 address; /* of an array or object */
};

enum code_flag {
    CODE_IS_OPTIMISED = 1 << 0, /* opcache may have dropped stores to its variables */
    CODE_MAY_BE_JIT = 1 << 1,
};

/* What tells whether a frame's slots hold what the source says. */
struct frame_code {
    __u64 opcodes, opline; /* the latter is 0 if it is not known */
    __u64 span;            /* in which these addresses keep their meaning */
    __u32 op_count, flags; /* enum code_flag */
};

/* With CONFIG_VARIABLES this goes ahead of a sample. A container's members lie side by side. */
struct variables_record {
    __u16 type, cpu;
    __u32 size; /* of `items`; no more is sent */
    __u64 items[(MAX_ITEMS_BYTES + MAX_ITEM_TEXT + 8) / 8];
};
