/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The walker's port for the task that is running: see walker/port.h. */
#pragma once

#include "bpf/maps.h"

#define SMALL_SAMPLE_BYTES 4096

INLINE struct walk *port_walk(walk_handle handle)
{
    return array_entry(&walks, handle);
}

INLINE struct cache_bucket *port_bucket(struct walk *walk, __u32 index)
{
    return array_entry(&name_cache, index);
}

INLINE long port_read(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return bpf_probe_read_user(to, size, (const void *)from);
}

INLINE long port_read_text(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return bpf_probe_read_user_str(to, size, (const void *)from);
}

INLINE long port_send(struct walk *walk, void *record, __u32 size)
{
    /* The ring's last quarter is kept for small samples, so that no process crowds out the rest. */
    walk->sent_bytes += size;
    if (walk->sent_bytes > SMALL_SAMPLE_BYTES &&
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > 3ULL * walk->config.wake_bytes)
        return -1;
    /* Asking how full the ring is costs a call, so each slot asks only after its share of bytes. */
    walk->unqueried_bytes += size;
    if (walk->unqueried_bytes < walk->config.wake_bytes >> (walk->config.id_shift & 31))
        return bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP);
    walk->unqueried_bytes = 0;
    return send_record(&walk->config, record, size);
}

#define PORT_MAY_WANT_LINES (possible_flags & CONFIG_LINES)
#define PORT_WANTS_CALLS(walk) IS_ON(&(walk)->config, CONFIG_CALLS)

INLINE __u32 port_rule_number(struct walk *walk, __u64 key)
{
    const __u32 *number = bpf_map_lookup_elem(&rule_numbers, &key);
    return number ? *number : 0;
}

INLINE const struct rule_paths *port_rule_paths(struct walk *walk, __u32 number)
{
    return array_entry(&rule_paths, number);
}

INLINE const struct value_layout *port_value_layout(struct walk *walk)
{
    return array_entry(&value_layouts, walk->process.engine);
}

INLINE struct values_record *port_values(struct walk *walk)
{
    return array_entry(&call_values, walk->slot);
}

/* It never changes in a run, so the constant alone tells. */
#define PORT_WANTS_VARIABLES(walk) (possible_flags & CONFIG_VARIABLES)

INLINE const struct variable_plan *port_variable_plan(struct walk *walk)
{
    return array_entry(&variable_plan, 0);
}

INLINE const struct variable_layout *port_variable_layout(struct walk *walk)
{
    return array_entry(&variable_layouts, walk->process.engine);
}

INLINE struct variable_reader *port_variable_reader(struct walk *walk)
{
    return array_entry(&variable_reads, walk->slot);
}
