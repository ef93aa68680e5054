/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps that user space opens. */
#pragma once

#include "bpf/map.h"
#include "bpf/variables/state.h"

/* The flags that may be set. The verifier skips the code of any other, which shortens the start. */
extern const volatile __u32 possible_flags;
#define IS_ON(config, flag) (((config)->flags & (flag)) && (possible_flags & (flag)))

/* User space sizes a map that has a default here; bpftool leaves it as it is. */
#define DEFAULT_CPUS 64

/* See probes.h. */
struct probe_rate {
    __u64 mark, told_at;
};

/* See open_requests.h. */
struct open_request {
    __u64 started; /* 0 once it has ended */
    __u64 answered;
    __u64 off_cpu_ns, preempted_ns;
    __u64 run_delay, losses; /* at its start */
    __u32 dropped, is_told;
};

/* See growth.bpf.c. */
struct heap_watch {
    __u64 expected_size, free_mark, fine_mark, fine_pages, coarse_pages;
    __u32 repeated_steps, last_size; /* the size's low half */
    struct heap_record record;       /* the steps that have yet to be sent */
};

/* The version is the size, so that it can be had from a pin without trusting any other part. */
MAP(ARRAY, abi_version, __u32, __u32, ABI_VERSION);
MAP(ARRAY, settings, __u32, struct config, 1);
MAP(ARRAY, engines, __u32, struct engine, MAX_ENGINES);
MAP(HASH, processes, __u32, struct process, 16384);
MAP(LRU_HASH, binaries, struct file_key, struct binary, 2048);
MAP(HASH, threads, __u32, struct thread, 16384);
MAP(ARRAY, name_cache, __u32, struct cache_bucket, 65536);
MAP(PERCPU_ARRAY, counters, __u32, struct counters, 1);
MAP(ARRAY, query_keys, __u32, struct query_keys, 1);
MAP(HASH, rule_numbers, __u64, __u32, 4096);
MAP(ARRAY, rule_paths, __u32, struct rule_paths, MAX_CALL_RULES + 1);
MAP(ARRAY, value_layouts, __u32, struct value_layout, MAX_ENGINES);
MAP(ARRAY, probing, __u32, struct probing, 1);
/* How often a probe's record was not sent. What was remembered before then may be out of date. */
MAP(ARRAY, call_losses, __u32, __u64, 1);
MAP(ARRAY, probe_rates, __u32, struct probe_rate, 4096);
MAP(HASH, open_requests, __u32, struct open_request, 16384); /* by thread id */
MAP(LRU_HASH, heap_watches, __u32, struct heap_watch, 4096); /* likewise */
/* Counts user space's changes to `processes`; see strangers.h and recent_processes.h. */
MAP(ARRAY, admissions, __u32, __u64, 1);
MAP(ARRAY, variable_plan, __u32, struct variable_plan, 1);
MAP(ARRAY, variable_layouts, __u32, struct variable_layout, 1);
/* By slot: see slots.h. */
MAP(ARRAY, variable_reads, __u32, struct variable_reader, 1);
MAP(ARRAY, call_values, __u32, struct values_record, DEFAULT_CPUS);
MAP(ARRAY, walks, __u32, struct walk, DEFAULT_CPUS);
MAP(ARRAY, native_stacks, __u32, struct native_record, DEFAULT_CPUS);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} ring __weak SEC(".maps");

INLINE long send_record(const struct config *config, void *record, __u32 size)
{
    /* A wake-up costs more than a sample, so the consumer mostly comes by on a timer. */
    int urgent = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= config->wake_bytes;
    return bpf_ringbuf_output(&ring, record, size, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
