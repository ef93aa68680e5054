/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What baseline.bpf.c and its loader share. */
#pragma once

#include <linux/types.h>

/* The value in `targets`, in the order of the loader's arguments. */
struct target {
    __u64 current_execute_data; /* its address; the rest are offsets */
    __u64 frame_func, frame_prev, func_name, func_scope, func_filename, string_val;
};
