// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Takes one sample of the current task, for the timer and for the scheduler alike. */
#include "bpf/tasks.h"

#define FAULT_WAKE_NS 100000000

/* The kernel's frames are already in the record: only a program's entry point can ask for them. */
GLOBAL int capture_native(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct native_record *record = array_entry(&native_stacks, handle);
    if (!walk || !record)
        return -1;
    record->type = RECORD_NATIVE;
    record->cpu = handle;
    for (int i = 0; i < NATIVE_REGISTERS && i < SAVED_REGISTERS; i++)
        record->registers[i] = walk->registers[i];

    /* A page at a time, as the stack may end at any of them. */
    __u64 start = (walk->registers[REGISTER_SP] - RED_ZONE) & ~7ULL;
    __u64 size = ((PAGE_BYTES - 1 - start) & (PAGE_BYTES - 1)) + 1;
    OPAQUE(size);
    /* Unwinding ends at the VM, so there it needs no stack. */
    if (walk->in_interpreter || size > PAGE_BYTES ||
        bpf_probe_read_user(record->stack, size, (const void *)start) != 0)
        size = 0;
    for (__u32 page = 1; page < MAX_NATIVE_STACK / PAGE_BYTES && size; page++) {
        if (bpf_probe_read_user(record->stack + size, PAGE_BYTES, (const void *)(start + size)))
            break;
        size += PAGE_BYTES;
    }
    record->stack_address = start;
    record->stack_size = size;
    return (int)send_record(&walk->config, record,
                            __builtin_offsetof(struct native_record, stack) + size);
}

GLOBAL int send_values(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    struct values_record *record = walk ? port_values(walk) : 0;
    const __u64 *losses = array_entry(&call_losses, 0);
    if (!record || !losses)
        return -1;
    record->losses = *losses;
    __u64 size = record->size;
    OPAQUE(size);
    if (size > sizeof(record->values))
        return -1;
    return (int)port_send(walk, record, __builtin_offsetof(struct values_record, values) + size);
}

GLOBAL int send_variables(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !PORT_WANTS_VARIABLES(walk))
        return 0;
    const struct variable_plan *plan = port_variable_plan(walk);
    struct variable_reader *reader = port_variable_reader(walk);
    if (!plan || !reader)
        return -1;
    if (plan->skips_waits && (walk->sample.header.flags & SAMPLE_WAIT))
        return 0;
    walk_variables(handle);
    __u64 size = reader->record.size;
    OPAQUE(size);
    if (size > sizeof(reader->record.items))
        return -1;
    return (int)port_send(walk, &reader->record,
                          __builtin_offsetof(struct variables_record, items) + size);
}

GLOBAL int prepare_sample(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    __u32 index = walk->process.engine;
    if (walk->engine_key != walk->config.seed + index) {
        const struct engine *engine = array_entry(&engines, index);
        const struct query_keys *keys = array_entry(&query_keys, 0);
        if (!engine || !keys)
            return WALK_UNREADABLE;
        bpf_probe_read_kernel(&walk->engine, sizeof(*engine), engine);
        bpf_probe_read_kernel(&walk->query_keys, sizeof(*keys), keys);
        walk->engine_key = walk->config.seed + index;
    }
    if (walk->engine.threading != THREADING_NONE)
        walk->thread_pointer = thread_pointer_of(current_task());
    return WALK_DONE;
}

/* The ring's second half is kept for what counts each request. */
INLINE int yields_to_totals(struct walk *walk)
{
    const struct sample_header *header = &walk->sample.header;
    if (!IS_ON(&walk->config, CONFIG_REQUESTS) || (header->flags & SAMPLE_FACTS) ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <= 2ULL * walk->config.wake_bytes)
        return 0;
    struct open_request *request = open_request_of(&walk->config, header->tid);
    if (request)
        request->dropped++;
    return 1;
}

/* A new worker renames itself after its pool only just before it runs PHP. */
INLINE __u8 stage_of(const struct walk *walk)
{
    return walk->sample.header.frame_count ? 2 : 1;
}

INLINE int needs_probe(const struct walk *walk)
{
    return walk->runs_cached_code && !(walk->process.flags & PROCESS_PROBED) &&
           !walk->process.probe_asked;
}

INLINE int announce(struct walk *walk, __u32 pid)
{
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process)
        return WALK_NO_PHP;
    if (process->announced < stage_of(walk)) {
        if (report_process(RECORD_PROCESS, pid, 1, 0) != 0)
            return WALK_RING_FULL;
        process->announced = stage_of(walk);
    }
    if (needs_probe(walk) && report_process(RECORD_PROBE, pid, 1, 0) == 0)
        process->probe_asked = 1;
    note_change(pid);
    return WALK_DONE;
}

GLOBAL int send_sample(walk_handle handle, __u32 pid)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    struct sample_header *header = &walk->sample.header;
    if (yields_to_totals(walk))
        return WALK_RING_FULL;
    int result = WALK_DONE;
    if (IS_ON(&walk->config, CONFIG_SCRIPT | CONFIG_ENDPOINT))
        result = walk_request(handle);
    if ((walk->process.announced < stage_of(walk) || needs_probe(walk)) && result == WALK_DONE)
        result = announce(walk, pid);
    if (result != WALK_DONE)
        return result;
    if (IS_ON(&walk->config, CONFIG_NATIVE)) {
        if (capture_native(handle) != 0)
            return WALK_RING_FULL;
        header->flags |= SAMPLE_NATIVE;
    }
    if (PORT_WANTS_CALLS(walk) && (header->flags & SAMPLE_VALUES) && send_values(handle) != 0)
        return WALK_RING_FULL;
    /* A thinned wait stands for others, which had no walk in them. */
    if (header->thinning)
        header->time = bpf_ktime_get_ns();
    __u64 frames = header->frame_count;
    OPAQUE(frames);
    if (frames > MAX_FRAMES)
        return WALK_UNREADABLE;
    __u32 size = sizeof(*header) + frames * sizeof(struct frame);
    /* User space can bring in a page that was missing, and the sooner the better. */
    if (header->fault_address && header->time - walk->last_fault_time > FAULT_WAKE_NS) {
        walk->last_fault_time = header->time;
        return bpf_ringbuf_output(&ring, header, size, BPF_RB_FORCE_WAKEUP) ? WALK_RING_FULL
                                                                            : WALK_DONE;
    }
    return port_send(walk, header, size) ? WALK_RING_FULL : WALK_DONE;
}
