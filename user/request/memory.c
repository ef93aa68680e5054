/* Memory mode: joins each look at a thread's heap to its stack, and delivers what grew the heap. */
#include "base/clock.h"
#include "request/state.h"

/* By then a block has been taken, and copied if it moves. */
#define SETTLED_NS (100 * NS_PER_MS)

struct thread_heap {
    struct heap_growth growth;
    struct sample walked; /* it comes just ahead of its look; `symbols` is NULL if none has */
    uint64_t address;
    int64_t looked_ns;
};

struct delivery {
    struct requests *requests;
    struct request_thread *thread;
};

static struct thread_heap *heap_of(struct request_thread *thread)
{
    return thread->heap = thread->heap ?: xcalloc(1, sizeof(*thread->heap));
}

void memory_hold(struct requests *requests, struct request_thread *thread,
                 const struct sample *sample)
{
    struct sample *walked = &heap_of(thread->job.thread ?: thread)->walked;
    *walked = *sample;
    /* Jobs share their worker's heap, so what one leaves behind may be charged during another. */
    if (thread->job.thread && requests->options.label_endpoints)
        walked->labels = request_labels(requests, thread, sample);
}

static void deliver(void *context, const struct sample *grown)
{
    const struct delivery *to = context;
    struct request_thread *job = to->thread->jobs.current;
    struct request_thread *thread = job && to->requests->options.slower_than_ns ? job : to->thread;
    struct sample sample = *grown;
    sample.time_ns = to->thread->heap->looked_ns;
    sample.request = thread->request.id;
    slow_filter(to->requests, thread, &sample);
}

static void take(struct requests *requests, struct request_thread *thread,
                 const struct heap_look *look, int64_t time_ns)
{
    struct thread_heap *heap = thread->heap;
    /* A look from outside may have passed one that was still in the ring. */
    if (time_ns < heap->looked_ns || (look->size | look->peak | look->wanted) >= MAX_HEAP_BYTES)
        return;
    heap->looked_ns = time_ns;
    heap_growth_look(&heap->growth, look, deliver, &(struct delivery){requests, thread});
    requests->tally->counts[TALLY_LOST_PROFILE_FULL] += heap->growth.forgotten;
    heap->growth.forgotten = 0;
}

void memory_take_steps(struct requests *requests, struct request_thread *thread,
                       const struct heap_record *record, struct code_range slots)
{
    struct thread_heap *heap = heap_of(thread);
    bool has_stack = heap->walked.symbols && heap->walked.time_ns == (int64_t)record->time;
    /* An extension may keep a heap of its own. */
    heap->address = heap->address ?: record->heap;
    for (size_t i = 0; i < record->count && record->heap == heap->address; i++) {
        const struct heap_step *step = &record->steps[i];
        bool is_last = i + 1 == record->count;
        struct heap_look look = {.size = step->size,
                                 .peak = step->peak,
                                 .wanted = step->pages * HEAP_PAGE_BYTES,
                                 .is_for_slots =
                                     step->caller && step->caller - slots.start < slots.size,
                                 .sample = is_last && has_stack ? &heap->walked : NULL,
                                 .stands_for = is_last ? record->stands_for * HEAP_PAGE_BYTES : 0};
        take(requests, thread, &look, (int64_t)record->time);
        if (!step->pages)
            heap_growth_end(&heap->growth, deliver, &(struct delivery){requests, thread});
    }
    heap->walked.symbols = NULL;
}

void memory_settle(struct requests *requests, struct request_thread *thread, int64_t now_ns,
                   bool is_last)
{
    struct thread_heap *heap = thread->heap;
    struct heap_look look = {0};
    /* Only for a block with a stack: after any other step, the kernel may hold later ones. */
    if (heap && heap->growth.block.left && heap->growth.block.grower.weight &&
        (is_last || now_ns - heap->looked_ns >= SETTLED_NS) &&
        requests->options.read_heap(thread->pid, heap->address, &look.size, &look.peak))
        take(requests, thread, &look, now_ns);
    if (heap && is_last)
        heap_growth_end(&heap->growth, deliver, &(struct delivery){requests, thread});
}

void memory_move(struct thread_heap *heap, struct symbols *into, struct symbol_copier *copier)
{
    if (!heap)
        return;
    heap_growth_move(&heap->growth, into, copier);
    if (heap->walked.symbols)
        sample_move(&heap->walked, into, copier);
}

void memory_free(struct thread_heap *heap)
{
    if (heap)
        heap_growth_free(&heap->growth);
    free(heap);
}
