/* The walker's port for another process, read from user space: see bpf/walker/port.h. */
#pragma once

#include "bpf/variables/state.h"
#include "bpf/walker/walk.h"

INLINE struct walk *port_walk(walk_handle handle)
{
    return handle;
}

struct cache_bucket *port_bucket(struct walk *walk, __u32 index);
long port_read(struct walk *walk, void *to, __u32 size, __u64 from);
long port_read_text(struct walk *walk, void *to, __u32 size, __u64 from);
long port_send(struct walk *walk, void *record, __u32 size);

#define PORT_WANTS_CALLS(walk) ((walk)->config.flags & CONFIG_CALLS)
__u32 port_rule_number(struct walk *walk, __u64 key);
const struct rule_paths *port_rule_paths(struct walk *walk, __u32 number);
const struct value_layout *port_value_layout(struct walk *walk);
struct values_record *port_values(struct walk *walk);

#define PORT_WANTS_VARIABLES(walk) ((walk)->config.flags & CONFIG_VARIABLES)
const struct variable_plan *port_variable_plan(struct walk *walk);
const struct variable_layout *port_variable_layout(struct walk *walk);
struct variable_reader *port_variable_reader(struct walk *walk);
