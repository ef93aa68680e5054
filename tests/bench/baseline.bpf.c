// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The yardsticks for the walker: no work, one map look-up, and the obvious way to walk a stack. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "tests/bench/baseline.h"

#define MAX_FRAMES 1024
#define RING_BYTES (4 << 20)

struct frame {
    __u64 scope, filename;
    char name[32];
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct target);
    __uint(max_entries, 16384);
} targets SEC(".maps");

/* By CPU. The loader sets the number. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct frame[MAX_FRAMES]);
} stacks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

static __always_inline const struct target *current_target(void)
{
    __u32 pid = bpf_get_current_pid_tgid() >> 32;
    return bpf_map_lookup_elem(&targets, &pid);
}

static __always_inline __u64 read_pointer(__u64 address)
{
    __u64 value;
    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

SEC("perf_event")
int empty(void *context)
{
    return 0;
}

SEC("perf_event")
int look_up(void *context)
{
    current_target();
    return 0;
}

/* Six reads a frame. A usable profiler would need more, for the text of the class and the file. */
SEC("perf_event")
int per_field(void *context)
{
    const struct target *target = current_target();
    if (!target)
        return 0;
    __u32 cpu = bpf_get_smp_processor_id();
    struct frame *frames = bpf_map_lookup_elem(&stacks, &cpu);
    if (!frames)
        return 0;

    __u64 count = 0;
    for (__u64 at = read_pointer(target->current_execute_data); at && count < MAX_FRAMES; count++) {
        struct frame *frame = &frames[count];
        __u64 function = read_pointer(at + target->frame_func);
        frame->scope = read_pointer(function + target->func_scope);
        frame->filename = read_pointer(function + target->func_filename);
        __u64 name = read_pointer(function + target->func_name);
        /* A read that fails is slow, and file-level code has no name. */
        name = name ? name : frame->filename;
        bpf_probe_read_user_str(frame->name, sizeof(frame->name),
                                (void *)(name + target->string_val));
        at = read_pointer(at + target->frame_prev);
    }
    int urgent = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= RING_BYTES / 4;
    bpf_ringbuf_output(&ring, frames, count * sizeof(*frames),
                       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
