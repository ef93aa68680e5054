// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Memory mode: a look at the heap whenever it needs new pages or a huge block, and for some of
 * those looks a stack. user/request/heap_growth.c works out what grew it.
 */
#include "bpf/allocator.h"
#include "bpf/probes.h"
#include "bpf/walker/cache.h"

/* Every stack is walked at first, and later 100 a second. The rest are thinned by their bytes. */
#define FREE_WALK_NS 10000000
#define FREE_WALKS 16
#define MOST_PAGES (CHUNK_BYTES / HEAP_PAGE_BYTES)

/* The page of each stride that is walked is drawn anew, so that no loop falls in step. */
INLINE __u32 is_drawn(__u64 seed, __u64 stride, __u64 from, __u64 bytes)
{
    __u64 drawn = stride * GROWTH_STRIDE + mix(seed, stride) % GROWTH_STRIDE;
    return drawn - from < bytes;
}

/* How many bytes a walk would stand for, or 0 if there is to be none. */
INLINE __u64 choose_walk(struct heap_watch *watch, const struct heap_record *look, __u64 seed)
{
    if (look->wanted >= GROWTH_STRIDE || look->size > watch->expected_size + GROWTH_STRIDE)
        return look->wanted;
    if (watch->mark < look->time + (FREE_WALKS - 1) * FREE_WALK_NS) {
        add_walk_time(&watch->mark, 1, look->time, look->time + FREE_WALK_NS);
        return look->wanted;
    }
    __u64 from = watch->thinned_bytes, stride = from / GROWTH_STRIDE;
    watch->thinned_bytes += look->wanted;
    return (__u64)GROWTH_STRIDE * (is_drawn(seed, stride, from, look->wanted) +
                                   is_drawn(seed, stride + 1, from, look->wanted));
}

INLINE int read_heap(struct heap_record *look)
{
    __u64 words[2];
    _Static_assert(PEAK_IN_HEAP == SIZE_IN_HEAP + 8, "they are read together");
    if (look->heap % CHUNK_BYTES != HEAP_IN_CHUNK ||
        bpf_probe_read_user(words, sizeof(words), (const void *)(look->heap + SIZE_IN_HEAP)))
        return 0;
    look->size = words[0];
    look->peak = words[1];
    return 1;
}

INLINE __u64 return_address(const struct probe_context *context)
{
#ifdef HAS_LINK_REGISTER
    return context->registers[REGISTER_LINK];
#else
    __u64 address = 0;
    bpf_probe_read_user(&address, sizeof(address), (const void *)context->registers[REGISTER_SP]);
    return address;
#endif
}

/* Returns the id of the thread whose watch now has the record: the walker needs all the stack. */
GLOBAL int look_at_heap(__u32 pid, __u64 heap, __u64 amount, __u64 address, __u64 caller)
{
    static const struct heap_watch fresh;
    const struct config *config = array_entry(&settings, 0);
    struct heap_record look = {.type = RECORD_HEAP,
                               .pid = pid,
                               .time = bpf_ktime_get_ns(),
                               .heap = heap,
                               .caller = caller};
    /* A heap at its peak has kept what it took, and the memory limit bounds that. */
    int is_read = read_heap(&look);
    int is_over = (!is_read || look.size < look.peak) &&
                  is_too_frequent(pid, address, look.time, MAX_HEAP_LOOKS_PER_S);
    const struct process *process = config ? current_target(config, pid) : 0;
    if (!process || !process->engine || !is_read)
        return 0;
    if (is_over) {
        COUNT(too_costly);
        return 0;
    }
    __u32 tid = look.tid = current_thread_id(config);
    struct heap_watch *watch = bpf_map_lookup_elem(&heap_watches, &tid);
    if (!watch && bpf_map_update_elem(&heap_watches, &tid, &fresh, BPF_NOEXIST) == 0)
        watch = bpf_map_lookup_elem(&heap_watches, &tid);
    if (!watch) {
        COUNT(processes_over_limit);
        return 0;
    }
    look.wanted = amount < MOST_PAGES ? amount * HEAP_PAGE_BYTES
                                      : (amount + HEAP_PAGE_BYTES - 1) & -HEAP_PAGE_BYTES;
    look.stands_for = choose_walk(watch, &look, config->seed + tid);
    watch->expected_size = look.size + look.wanted;
    watch->look = look;
    return (int)tid;
}

INLINE void sample_growth(const struct config *config, __u32 pid, __u64 now)
{
    struct process *process = bpf_map_lookup_elem(&processes, &pid);
    struct walk *walk = process && !is_over_time_limit(process->in_debt_until, now)
                            ? claim_walk(config, process)
                            : 0;
    if (!walk) {
        COUNT(too_costly);
        return;
    }
    int result = sample_current(walk, pid, now, 0, 0, 0);
    if (result == WALK_RING_FULL)
        COUNT(ring_full);
    else if (result == WALK_UNREADABLE || result == WALK_WRONG_LAYOUT)
        COUNT(unreadable);
    limit_long_walks(process, walk, now);
    release_slot(walk->slot);
    ADD_TO_COUNTER(run_ns, bpf_ktime_get_ns() - now);
}

/* On zend_mm_alloc_pages(heap, pages) and zend_mm_alloc_huge(heap, bytes). */
SEC("uprobe")
int on_growth(struct probe_context *context)
{
    const struct config *config = active_config();
    if (!config)
        return 0;
    __u32 pid = current_process_id(config);
    __u32 tid = look_at_heap(pid, context->registers[REGISTER_FIRST_ARGUMENT],
                             context->registers[REGISTER_SECOND_ARGUMENT],
                             context->registers[REGISTER_IP], return_address(context));
    struct heap_watch *watch = tid ? bpf_map_lookup_elem(&heap_watches, &tid) : 0;
    if (!watch)
        return 0;
    if (watch->look.stands_for)
        sample_growth(config, pid, watch->look.time);
    if (send_record(config, &watch->look, sizeof(watch->look)) != 0)
        COUNT(ring_full);
    return 0;
}

/* On zend_deactivate(): the last look of a request. */
SEC("uprobe")
int on_heap_end(void *context)
{
    const struct config *config = active_config();
    __u32 tid = config ? current_thread_id(config) : 0;
    const struct heap_watch *watch = config ? bpf_map_lookup_elem(&heap_watches, &tid) : 0;
    if (!watch)
        return 0;
    struct heap_record look = {.type = RECORD_HEAP,
                               .pid = current_process_id(config),
                               .tid = tid,
                               .time = bpf_ktime_get_ns(),
                               .heap = watch->look.heap};
    if (look.pid == watch->look.pid && read_heap(&look) &&
        send_record(config, &look, sizeof(look)) != 0)
        COUNT(ring_full);
    return 0;
}
