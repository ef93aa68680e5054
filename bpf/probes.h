/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs on uprobes share. A probe is on a file, so it fires in any process. */
#pragma once

#include "bpf/slots.h"
#include "bpf/stalls.h"

#define RATE_ENTRIES 4096
#define TELL_AGAIN_NS 50000000

struct probe_context {
    __u64 registers[SAVED_REGISTERS];
};

INLINE const struct config *active_config(void)
{
    const struct config *config = array_entry(&settings, 0);
    return config && (config->flags & CONFIG_ACTIVE) ? config : 0;
}

/* NULL unless the current process is a target. It may have no engine yet. */
INLINE struct process *current_target(const struct config *config, __u32 pid)
{
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    return process && process->engine != ENGINE_REFUSED &&
                   is_in_wanted_cgroup(config, process, current_task())
               ? process
               : 0;
}

INLINE int lose_call(void)
{
    __u64 *losses = array_entry(&call_losses, 0);
    if (losses)
        __sync_fetch_and_add(losses, 1);
    return 0;
}

/* The trap slows even a process that is no target, so user space is asked to remove the probe. */
INLINE int is_too_frequent(__u32 pid, __u64 address, __u64 now, __u32 most_per_s)
{
    __u64 key = (bpf_get_current_pid_tgid() * 31 + address) * 0x9e3779b97f4a7c15ULL;
    struct probe_rate *rate = array_entry(&probe_rates, (key >> 32) % RATE_ENTRIES);
    if (!rate)
        return 1;
    if (rate->mark <= now + SECOND_NS) {
        add_walk_time(&rate->mark, 1, now, now + SECOND_NS / most_per_s);
        return 0;
    }
    struct probe_record record = {.type = RECORD_TOO_FREQUENT, .pid = pid, .address = address};
    if (now - rate->told_at > TELL_AGAIN_NS &&
        bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP) == 0)
        rate->told_at = now;
    return 1;
}

/* A walk for the current task, or NULL. Give it back with release_slot(walk->slot). */
INLINE struct walk *claim_walk(const struct config *config, const struct process *process)
{
    const struct probing *slots = array_entry(&probing, 0);
    __u32 slot = slots ? claim_slot(slots->first_slot, slots->slot_count) : NO_SLOT;
    struct walk *walk = port_walk(slot);
    if (!walk)
        return 0;
    walk->slot = slot;
    walk->config = *config;
    walk->config.flags &= ~CONFIG_NATIVE;
    walk->process = *process;
    return walk;
}
