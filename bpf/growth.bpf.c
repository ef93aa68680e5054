// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Memory mode: notes a heap's size whenever it needs new pages or a huge block, and for some of
 * those steps the stack. user/request/heap_growth.c works out what grew it. A request takes a
 * thousand steps, so most only add to their thread's record.
 */
#include "bpf/allocator.h"
#include "bpf/probes.h"
#include "bpf/walker/cache.h"

/*
 * Of a thread's steps, the first 32 and then 20 a second are all walked. Of the others, the first
 * 64 MB and then 16 MB a second get a walk for each stride, and the rest one for each four. None of
 * this depends on what comes of a step, so sizes stay unbiased.
 */
#define FREE_WALK_NS 50000000ULL
#define FREE_WALKS 32
#define FINE_PAGE_NS 250000ULL
#define FINE_PAGES 16384
#define STRIDE_PAGES (GROWTH_STRIDE / HEAP_PAGE_BYTES)
#define COARSE_STRIDE_PAGES (4 * STRIDE_PAGES)

#define MOST_PAGES (CHUNK_BYTES / HEAP_PAGE_BYTES)
#define MOST_PAGES_OF_SLOTS 7
#define STEPS_PER_RATE_CHECK 16

INLINE int may_spend(__u64 *mark, __u64 now, __u64 ns, __u64 most_ahead_ns)
{
    if (*mark >= now + most_ahead_ns)
        return 0;
    add_walk_time(mark, 1, now, now + ns);
    return 1;
}

/* One page of each stride is drawn, anew each time so that no loop falls in step. */
INLINE __u32 draw(__u64 *position, __u64 pages, __u64 stride, __u64 seed)
{
    __u64 from = *position, first = from / stride;
    __u64 one = first * stride + (mix(seed, first) >> 32) % stride;
    __u64 next = (first + 1) * stride + (mix(seed, first + 1) >> 32) % stride;
    *position += pages;
    return stride * ((one - from < pages) + (next - from < pages));
}

/* How many pages a walk would stand for, or 0 if there is to be none. */
INLINE __u32 choose_walk(struct heap_watch *watch, const struct heap_step *step, __u64 now,
                         __u64 seed)
{
    __u64 pages = step->pages;
    if (pages >= STRIDE_PAGES || step->size > watch->expected_size + GROWTH_STRIDE ||
        may_spend(&watch->free_mark, now, FREE_WALK_NS, FREE_WALKS * FREE_WALK_NS))
        return pages;
    if (may_spend(&watch->fine_mark, now, pages * FINE_PAGE_NS, FINE_PAGES * FINE_PAGE_NS))
        return draw(&watch->fine_pages, pages, STRIDE_PAGES, seed);
    return draw(&watch->coarse_pages, pages, COARSE_STRIDE_PAGES, ~seed);
}

INLINE int read_heap(struct heap_step *step, __u64 heap)
{
    _Static_assert(PEAK_IN_HEAP == SIZE_IN_HEAP + 8, "they are read together");
    return heap % CHUNK_BYTES == HEAP_IN_CHUNK &&
           bpf_probe_read_user(step, 16, (const void *)(heap + SIZE_IN_HEAP)) == 0;
}

INLINE __u32 return_address(__u64 link)
{
#ifndef HAS_LINK_REGISTER
    bpf_probe_read_user(&link, sizeof(link), (const void *)link);
#endif
    return (__u32)link;
}

/* NULL unless the current thread is a target's. */
INLINE struct heap_watch *begin_watch(const struct config *config, __u32 pid, __u32 tid, __u64 heap)
{
    static const struct heap_watch fresh;
    const struct process *process = current_target(config, pid);
    if (!process || !process->engine)
        return 0;
    bpf_map_update_elem(&heap_watches, &tid, &fresh, BPF_ANY);
    struct heap_watch *watch = bpf_map_lookup_elem(&heap_watches, &tid);
    if (!watch) {
        COUNT(processes_over_limit);
        return 0;
    }
    watch->record.type = RECORD_HEAP;
    watch->record.pid = pid;
    watch->record.tid = tid;
    watch->record.heap = heap;
    return watch;
}

INLINE void add_step(struct heap_record *record, const struct heap_step *step, __u64 now)
{
    __u32 index = record->count;
    OPAQUE(index);
    index &= MAX_HEAP_STEPS - 1;
    record->steps[index] = *step;
    record->count = index + 1;
    record->time = now;
}

/* Returns the thread's id if its record is now to be sent. The walker needs all of the stack. */
GLOBAL int note_step(__u32 pid, __u64 heap, __u64 amount, __u64 address, __u64 link)
{
    const struct config *config = array_entry(&settings, 0);
    if (!config)
        return 0;
    __u32 tid = current_thread_id(config);
    __u64 now = bpf_ktime_get_ns();
    struct heap_step step = {.pages =
                                 amount < MOST_PAGES ? amount : (amount - 1) / HEAP_PAGE_BYTES + 1};
    int is_read = read_heap(&step, heap);
    struct heap_watch *watch = is_read ? bpf_map_lookup_elem(&heap_watches, &tid) : 0;
    if (is_read && (!watch || watch->record.pid != pid || watch->record.heap != heap))
        watch = begin_watch(config, pid, tid, heap);
    /* A heap that rises at its peak has kept what it took, and the memory limit bounds that. A
     * script can reset the peak. */
    if ((!is_read || step.size < step.peak || (watch && (__u32)step.size <= watch->last_size)) &&
        (!watch || ++watch->repeated_steps % STEPS_PER_RATE_CHECK == 0))
        is_too_frequent(pid, address, now,
                        watch ? MAX_HEAP_LOOKS_PER_S / STEPS_PER_RATE_CHECK : MAX_HEAP_LOOKS_PER_S);
    if (!watch)
        return 0;
    if (step.pages <= MOST_PAGES_OF_SLOTS)
        step.caller = return_address(link);
    /* The step after a walked one shows what came of that. */
    __u32 was_walked = watch->record.stands_for;
    watch->record.stands_for = choose_walk(watch, &step, now, config->seed + tid);
    watch->last_size = (__u32)step.size;
    watch->expected_size = step.size + step.pages * HEAP_PAGE_BYTES;
    add_step(&watch->record, &step, now);
    return was_walked || watch->record.stands_for || watch->record.count == MAX_HEAP_STEPS
               ? (int)tid
               : 0;
}

INLINE void send_steps(const struct config *config, struct heap_record *record)
{
    __u64 count = record->count;
    OPAQUE(count);
    if (count > MAX_HEAP_STEPS ||
        send_record(config, record,
                    __builtin_offsetof(struct heap_record, steps) + count * sizeof(*record->steps)))
        COUNT(ring_full);
    record->count = 0;
}

INLINE void sample_growth(const struct config *config, struct process *process, __u32 pid,
                          __u64 now)
{
    /* An endless recursion must leave time for the stack at which it fails. */
    int is_over = is_over_time_limit(process->in_debt_until + MAX_AHEAD_NS / 2, now);
    struct walk *walk = is_over ? 0 : claim_walk(config, process);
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
    __u32 tid = note_step(pid, context->registers[REGISTER_FIRST_ARGUMENT],
                          context->registers[REGISTER_SECOND_ARGUMENT],
                          context->registers[REGISTER_IP], context->registers[REGISTER_LINK]);
    struct heap_watch *watch = tid ? bpf_map_lookup_elem(&heap_watches, &tid) : 0;
    if (!watch)
        return 0;
    struct process *process = current_target(config, pid);
    if (!process || !process->engine) {
        bpf_map_delete_elem(&heap_watches, &tid); /* it has left the cgroup, say */
        return 0;
    }
    if (watch->record.stands_for)
        sample_growth(config, process, pid, watch->record.time);
    send_steps(config, &watch->record);
    return 0;
}

/* On zend_deactivate(): the last step of a request. */
SEC("uprobe")
int on_heap_end(void *context)
{
    const struct config *config = active_config();
    __u32 tid = config ? current_thread_id(config) : 0;
    struct heap_watch *watch = config ? bpf_map_lookup_elem(&heap_watches, &tid) : 0;
    struct heap_step step = {0};
    if (!watch || watch->record.pid != current_process_id(config) ||
        !read_heap(&step, watch->record.heap))
        return 0;
    watch->record.stands_for = 0;
    add_step(&watch->record, &step, bpf_ktime_get_ns());
    send_steps(config, &watch->record);
    return 0;
}
