#include "php/threads.h"

#include "proc/memory.h"
#include "proc/status.h"

#define MAX_THREADS 4096
#define MAX_BUCKETS 1024
#define MAX_RESOURCES 4096
#define MAX_MODULES 65536
#define MAX_TLS_OFFSET (1 << 30)

/* What each C library keeps where: fixed by its ABI, or relied on by debuggers. */
struct libc_layout {
    int32_t vector;     /* from the thread pointer, to the vector of modules' blocks */
    int32_t entry_size; /* of that vector */
    int32_t tid;        /* in struct pthread */
};

#if defined(__x86_64__)
static const struct libc_layout glibc = {.vector = 8, .entry_size = 16, .tid = 720};
static const struct libc_layout musl = {.vector = 8, .entry_size = 8, .tid = 48};
#define MAX_PTHREAD_SIZE 0 /* a pthread_t is the thread pointer */
#else
static const struct libc_layout glibc = {.vector = 0, .entry_size = 16, .tid = 208};
static const struct libc_layout musl = {.vector = -8, .entry_size = 8, .tid = 32};
#define MAX_PTHREAD_SIZE 4096 /* the thread pointer follows struct pthread */
#endif

/* TSRM/TSRM.c */
struct tsrm_entry {
    uint64_t storage;
    int32_t count;
    uint64_t pthread, next;
};

static const struct libc_layout *libc_of(const struct php_runtime *runtime)
{
    return runtime->addresses.is_glibc ? &glibc : &musl;
}

static bool is_small(int64_t offset)
{
    return offset > -MAX_TLS_OFFSET && offset < MAX_TLS_OFFSET;
}

static bool set_fixed_path(struct php_process *process, int64_t offset)
{
    process->tls = (struct tls_path){.offsets = {(int32_t)offset}, .steps = 1};
    return offset && is_small(offset);
}

struct tls_path php_dynamic_tls_path(const struct php_runtime *runtime, int32_t module,
                                     int32_t offset)
{
    const struct libc_layout *libc = libc_of(runtime);
    return (struct tls_path){.offsets = {libc->vector, module * libc->entry_size, offset},
                             .steps = 3};
}

/* `index` is the address of a module's number, and of an offset in its block. */
static bool set_dynamic_path(struct php_process *process, uint64_t index)
{
    uint64_t module = proc_read_word(process->pid, index);
    uint64_t offset =
        proc_read_word(process->pid, index + 8) + process->runtime->addresses.tls_offset;
    if (!module || module > MAX_MODULES || offset >= MAX_TLS_OFFSET)
        return false;
    process->tls = php_dynamic_tls_path(process->runtime, (int32_t)module, (int32_t)offset);
    return true;
}

bool php_find_tls(struct php_process *process)
{
    const struct relocation *tls = &process->runtime->addresses.tls;
    process->tls = process->runtime->tls;
    if (!tls->slot)
        return true;
    uint64_t slot = process->bias + tls->slot;
    if (tls->kind == RELOCATION_TLS_OFFSET)
        return set_fixed_path(process, (int64_t)proc_read_word(process->pid, slot));
    if (tls->kind == RELOCATION_TLS_MODULE)
        return set_dynamic_path(process, slot);
    /* A descriptor's argument is an offset if the block has a fixed place, and else a pointer. */
    uint64_t argument = proc_read_word(process->pid, slot + 8);
    if (!proc_read_word(process->pid, slot))
        return false;
    return set_dynamic_path(process, argument) || set_fixed_path(process, (int64_t)argument);
}

static bool read_entry(pid_t pid, uint64_t address, struct tsrm_entry *entry)
{
    return proc_read_memory(pid, address, entry, sizeof(*entry)) == 0 && entry->count > 0 &&
           entry->count <= MAX_RESOURCES && entry->pthread && entry->pthread % 8 == 0 &&
           proc_read_word(pid, entry->storage);
}

/* The table's size is private too, so this reads until a bucket makes no sense. */
static void read_table(pid_t pid, uint64_t table, php_thread_list *threads)
{
    for (uint64_t i = 0; i < MAX_BUCKETS; i++) {
        uint64_t address;
        if (proc_read_memory(pid, table + 8 * i, &address, sizeof(address)) < 0)
            return;
        for (struct tsrm_entry entry; address; address = entry.next) {
            if (threads->count >= MAX_THREADS || !read_entry(pid, address, &entry))
                return;
            ARRAY_PUSH(*threads, (struct php_thread){.cache = address, .pthread = entry.pthread});
        }
    }
}

php_thread_list php_list_threads(const struct php_process *process)
{
    const struct code_facts *candidates = &process->runtime->addresses.thread_table;
    php_thread_list threads = {0};
    for (size_t i = 0; i < candidates->address_count && !threads.count; i++)
        read_table(process->pid,
                   proc_read_word(process->pid, process->bias + candidates->addresses[i]),
                   &threads);
    return threads;
}

uint64_t php_thread_pointer_of(const struct php_process *process, const struct php_thread *thread)
{
    for (uint64_t skipped = 0; skipped <= MAX_PTHREAD_SIZE; skipped += 8) {
        uint64_t pointer = thread->pthread + skipped;
        for (uint32_t i = 0; i < process->tls.steps && pointer; i++)
            pointer = proc_read_word(process->pid, pointer + process->tls.offsets[i]);
        if (pointer == thread->cache)
            return thread->pthread + skipped;
    }
    return 0;
}

pid_t php_thread_id(const struct php_process *process, const struct php_thread *thread)
{
    return (pid_t)proc_read_word(process->pid, thread->pthread + libc_of(process->runtime)->tid);
}

uint64_t php_thread_pointer(const struct php_process *process, pid_t tid)
{
    pid_t wanted = proc_innermost_tid(process->pid, tid);
    php_thread_list threads = php_list_threads(process);
    uint64_t pointer = 0;
    for (size_t i = 0; wanted && !pointer && i < threads.count; i++)
        if (php_thread_id(process, &threads.items[i]) == wanted)
            pointer = php_thread_pointer_of(process, &threads.items[i]);
    ARRAY_FREE(threads);
    return pointer;
}

uint64_t php_globals_address(const struct php_process *process, uint64_t cache, uint64_t global)
{
    uint64_t address = process->bias + global;
    if (process->runtime->engine.threading == THREADING_NONE)
        return address;
    uint64_t word = proc_read_word(process->pid, address);
    if (process->runtime->engine.threading == THREADING_BY_OFFSET)
        return cache + word;
    uint64_t storage = proc_read_word(process->pid, cache);
    return proc_read_word(process->pid, storage + 8 * ((uint64_t)(uint32_t)word - 1));
}
