/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is read of a request besides its samples. Call each of these after walk_stack(). */
#pragma once

#include "bpf/rules/values.h"

/* These add facts to the sample's values. The last two return 0 if nothing has failed. */
int walk_headers(walk_handle handle);
int walk_exception(walk_handle handle, __u64 exception);
int walk_fatal_error(walk_handle handle, __u32 is_delayed);

/* 0 if it is not known. */
int walk_status(walk_handle handle);
__u64 walk_peak_memory(walk_handle handle);

/* For these files themselves. */
int walk_put_fact(walk_handle handle, __u32 fact, __u32 type, __u64 value);
__u64 walk_find_header(walk_handle handle, __u64 context, __u32 fact);
int walk_is_header(walk_handle handle, __u64 name, __u32 fact, __u32 is_variable);
int walk_status_header(walk_handle handle, __u64 element);
