/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Each file that declares a map defines it weakly, and the linker keeps one. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/walker/walk.h"

#define MAP(kind, name, key_type, value_type, entries)                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
        __uint(max_entries, entries);                                                              \
    } name __weak SEC(".maps")

INLINE void *array_entry(void *map, __u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}
