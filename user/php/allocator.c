/* The allocator's structs are in no header, so its heap is recognised by what it holds. */
#include "php/allocator.h"

#include "bpf/allocator.h"
#include "php/threads.h"
#include "proc/memory.h"

#define BINS 30
#define HEAP_WORDS 64
#define FIRST_REAL_SIZE_WORD (PEAK_IN_HEAP / 8 + 1 + BINS)
#define MOST_WORDS_BEFORE_BINS 4 /* such as the key of 8.4's shadow pointers */
#define MAX_TRIES 4

static bool is_free_slot(pid_t pid, uint64_t heap, uint64_t word)
{
    return !word || proc_read_word(pid, word & ~(CHUNK_BYTES - 1)) == heap;
}

/* After the lists of free slots come real_size, real_peak and limit; huge_list is by main_chunk. */
static bool find_fields(pid_t pid, const uint64_t *words, struct php_heap *heap)
{
    size_t real = FIRST_REAL_SIZE_WORD;
    while (real < FIRST_REAL_SIZE_WORD + MOST_WORDS_BEFORE_BINS &&
           is_free_slot(pid, heap->address, words[real]))
        real++;
    if (words[real] < CHUNK_BYTES || words[real] > words[real + 1] ||
        (words[real] | words[real + 1]) % HEAP_PAGE_BYTES)
        return false;
    for (size_t i = real + 4; i < HEAP_WORDS; i++) {
        if (words[i] == heap->main_chunk) {
            heap->free_slots = heap->address + 8 * (real - BINS);
            heap->real_size = heap->address + 8 * real;
            heap->huge_list = heap->address + 8 * (i - 1);
            return true;
        }
    }
    return false;
}

static int explain_unreadable(pid_t pid, int result, struct error *error)
{
    if (result == -EPERM || result == -EACCES)
        return FAIL(error, EACCES,
                    "not permitted to read process %d; run with sudo, or with CAP_SYS_PTRACE", pid);
    if (result == -ESRCH)
        return FAIL(error, ESRCH, "process %d has ended", pid);
    return FAIL(error, EAGAIN, "process %d has no PHP heap yet, or no longer", pid);
}

int php_heap_find(const struct php_process *process, uint64_t cache, struct php_heap *heap,
                  struct error *error)
{
    pid_t pid = process->pid;
    uint64_t variable = process->runtime->addresses.allocator;
    if (!variable)
        return FAIL(error, ENOTSUP,
                    "the code of zend_mm_get_heap() in %s does not show where PHP's heap is; use a "
                    "build made with -O2",
                    process->runtime->path);
    *heap = (struct php_heap){0};
    int result = proc_read_memory(pid, php_globals_address(process, cache, variable),
                                  &heap->address, sizeof(heap->address));
    heap->main_chunk = heap->address - HEAP_IN_CHUNK;
    /* PHP runs on, and may be between two of its own updates. */
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        uint64_t words[HEAP_WORDS] = {0};
        ssize_t size = result ?: proc_read_some(pid, heap->address, words, sizeof(words));
        if (size <= 0)
            return explain_unreadable(pid, (int)size, error);
        if ((uint32_t)words[0])
            return FAIL(error, ENODEV,
                        "process %d does not use PHP's own allocator, and so has no heap to read: "
                        "it was started with USE_ZEND_ALLOC=0, or an extension has replaced that",
                        pid);
        if (heap->main_chunk % CHUNK_BYTES == 0 && find_fields(pid, words, heap))
            return 0;
    }
    return FAIL(error, ENOTSUP, "the heap of process %d is not laid out as in any known PHP", pid);
}

bool php_heap_usage(pid_t pid, const struct php_heap *heap, struct php_usage *usage)
{
    uint64_t words[HEAP_WORDS];
    size_t real = (heap->real_size - heap->address) / 8;
    if (proc_read_memory(pid, heap->address, words, sizeof(words)) < 0)
        return false;
    /* Versions differ in the huge number that stands for no limit. */
    *usage = (struct php_usage){.size = words[SIZE_IN_HEAP / 8],
                                .peak = words[PEAK_IN_HEAP / 8],
                                .real_size = words[real],
                                .real_peak = words[real + 1],
                                .limit = words[real + 2] < MAX_HEAP_BYTES ? words[real + 2] : 0};
    return (usage->size | usage->peak | usage->real_size | usage->real_peak) < MAX_HEAP_BYTES;
}

bool php_heap_size(pid_t pid, uint64_t heap, uint64_t *size, uint64_t *peak)
{
    uint64_t words[PEAK_IN_HEAP / 8 + 1] = {0};
    int result = proc_read_memory(pid, heap, words, sizeof(words));
    *size = words[SIZE_IN_HEAP / 8];
    *peak = words[PEAK_IN_HEAP / 8];
    return result == 0;
}

static int usage_of_thread(const struct php_process *process, uint64_t cache,
                           struct php_usage *usage, struct error *error)
{
    struct php_heap heap;
    int result = php_heap_find(process, cache, &heap, error);
    if (result == 0 && !php_heap_usage(process->pid, &heap, usage))
        return explain_unreadable(process->pid, -EFAULT, error);
    return result;
}

int php_process_usage(const struct php_process *process, struct php_usage *usage,
                      struct error *error)
{
    *usage = (struct php_usage){0};
    if (process->runtime->engine.threading == THREADING_NONE)
        return usage_of_thread(process, 0, usage, error);
    php_thread_list threads = php_list_threads(process);
    int result = explain_unreadable(process->pid, -EFAULT, error);
    bool is_limited = true;
    ARRAY_FOR_EACH (thread, threads) {
        struct php_usage own = {0};
        int found = usage_of_thread(process, thread->cache, &own, error);
        result = result ? found : 0;
        if (found < 0)
            continue;
        usage->size += own.size;
        usage->peak += own.peak;
        usage->real_size += own.real_size;
        usage->real_peak += own.real_peak;
        usage->limit += own.limit;
        is_limited &= own.limit > 0;
    }
    usage->limit = is_limited ? usage->limit : 0;
    ARRAY_FREE(threads);
    return result;
}
