/* The kernel's tables of engines, binaries, processes and threads. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/alloc.h"
#include "sampler/state.h"

#define BATCH 256

static bool is_same_engine(const struct sampler *sampler, const struct engine *known,
                           const struct engine *engine)
{
    /* For a binary that the operator loaded a layout for, theirs counts. */
    size_t size = sampler->options.pinned ? offsetof(struct engine, gc_active) : sizeof(*engine);
    return !memcmp(known, engine, size);
}

uint32_t sampler_add_engine(struct sampler *sampler, const struct engine *engine)
{
    uint32_t vacant = 0;
    for (uint32_t i = MAX_ENGINES - 1; i > 0; i--) {
        if (!sampler->engines[i])
            vacant = i;
        else if (is_same_engine(sampler, sampler->engines[i], engine))
            return i;
    }
    if (!vacant ||
        bpf_map_update_elem(sampler->objects.maps[MAP_ENGINES], &vacant, engine, BPF_ANY))
        return 0;
    sampler->engines[vacant] = xmemdup(engine, sizeof(*engine));
    /* Each CPU keeps a copy of its last engine, until the seed changes. */
    if (sampler->has_removed_engine)
        sampler_forget_names(sampler);
    return vacant;
}

void sampler_set_value_layout(struct sampler *sampler, uint32_t index,
                              const struct value_layout *layout)
{
    if (!(sampler->config.flags & (CONFIG_CALLS | CONFIG_VARIABLES)))
        return;
    bpf_map_update_elem(sampler->objects.maps[MAP_VALUE_LAYOUTS], &index, layout, BPF_ANY);
    free(sampler->value_layouts[index]);
    sampler->value_layouts[index] = xmemdup(layout, sizeof(*layout));
}

const struct value_layout *sampler_value_layout(const struct sampler *sampler, uint32_t index)
{
    return sampler->value_layouts[index];
}

void sampler_remove_engine(struct sampler *sampler, uint32_t index)
{
    free(sampler->engines[index]);
    sampler->engines[index] = NULL;
    sampler->has_removed_engine = true;
}

/* Calls `visit` with each entry of a hash map. It may delete that entry. */
static void for_each_entry(int map, size_t key_size, size_t value_size,
                           void (*visit)(void *context, const void *key, const void *value),
                           void *context)
{
    char *keys = xcalloc(BATCH, key_size), *values = xcalloc(BATCH, value_size);
    uint32_t position = 0;
    int result = 0;
    for (bool first = true; result == 0; first = false) {
        uint32_t count = BATCH;
        result = bpf_map_lookup_batch(map, first ? NULL : &position, &position, keys, values,
                                      &count, NULL);
        for (uint32_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
            visit(context, keys + i * key_size, values + i * value_size);
    }
    free(keys);
    free(values);
}

static void mark_engine(void *engines, const void *pid, const void *process)
{
    (void)pid;
    uint32_t index = ((const struct process *)process)->engine;
    if (index < MAX_ENGINES)
        ((struct engine_set *)engines)->has[index] = true;
}

void sampler_mark_running_engines(const struct sampler *sampler, struct engine_set *engines)
{
    if (sampler->options.pinned)
        memset(engines, true, sizeof(*engines));
    for_each_entry(sampler->objects.maps[MAP_PROCESSES], sizeof(uint32_t), sizeof(struct process),
                   mark_engine, engines);
}

const struct engine *sampler_engine(const struct sampler *sampler, uint32_t index)
{
    return index < MAX_ENGINES ? sampler->engines[index] : NULL;
}

void sampler_add_binary(struct sampler *sampler, const struct file_key *key,
                        const struct binary *binary)
{
    bpf_map_update_elem(sampler->objects.maps[MAP_BINARIES], key, binary, BPF_ANY);
}

struct binary_removal {
    int map;
    const struct engine_set *engines;
};

static void remove_binary(void *context, const void *file, const void *binary)
{
    const struct binary_removal *removal = context;
    uint32_t index = ((const struct binary *)binary)->engine;
    if (index >= MAX_ENGINES || removal->engines->has[index])
        bpf_map_delete_elem(removal->map, file);
}

void sampler_remove_binaries(struct sampler *sampler, const struct engine_set *engines)
{
    struct binary_removal removal = {.map = sampler->objects.maps[MAP_BINARIES],
                                     .engines = engines};
    for_each_entry(removal.map, sizeof(struct file_key), sizeof(struct binary), remove_binary,
                   &removal);
}

bool sampler_get_process(const struct sampler *sampler, pid_t pid, struct process *process)
{
    return bpf_map_lookup_elem(sampler->objects.maps[MAP_PROCESSES], &pid, process) == 0;
}

void sampler_set_admissions(struct sampler *sampler, uint64_t count)
{
    sampler->admissions = count;
    if (sampler->objects.maps[MAP_ADMISSIONS] >= 0)
        bpf_map_update_elem(sampler->objects.maps[MAP_ADMISSIONS], &(uint32_t){0}, &count, BPF_ANY);
}

/* The kernel's programs remember what they have found in `processes` until this count changes. */
static void note_change(struct sampler *sampler)
{
    if (sampler->admissions)
        sampler_set_admissions(sampler, sampler->admissions + 1);
}

int sampler_add_process(struct sampler *sampler, pid_t pid, const struct process *process)
{
    int result =
        bpf_map_update_elem(sampler->objects.maps[MAP_PROCESSES], &pid, process, BPF_NOEXIST);
    if (result == 0 && process->engine)
        note_change(sampler);
    return result;
}

bool sampler_replace_process(struct sampler *sampler, pid_t pid, const struct process *process)
{
    if (bpf_map_update_elem(sampler->objects.maps[MAP_PROCESSES], &pid, process, BPF_EXIST) != 0)
        return false;
    note_change(sampler);
    return true;
}

void sampler_remove_process(struct sampler *sampler, pid_t pid)
{
    if (bpf_map_delete_elem(sampler->objects.maps[MAP_PROCESSES], &pid) == 0)
        note_change(sampler);
}

static void add_pid(void *pids, const void *pid, const void *process)
{
    (void)process;
    ARRAY_PUSH(*(pid_list *)pids, *(const pid_t *)pid);
}

void sampler_list_processes(const struct sampler *sampler, pid_list *pids)
{
    for_each_entry(sampler->objects.maps[MAP_PROCESSES], sizeof(uint32_t), sizeof(struct process),
                   add_pid, pids);
}

bool sampler_get_thread(const struct sampler *sampler, pid_t tid, struct thread *thread)
{
    return bpf_map_lookup_elem(sampler->objects.maps[MAP_THREADS], &tid, thread) == 0;
}

bool sampler_add_thread(struct sampler *sampler, pid_t tid, const struct thread *thread)
{
    return bpf_map_update_elem(sampler->objects.maps[MAP_THREADS], &tid, thread, BPF_NOEXIST) == 0;
}

static void add_thread(void *context, const void *tid, const void *thread)
{
    struct thread_list *threads = context;
    ARRAY_PUSH(threads->tids, *(const uint32_t *)tid);
    ARRAY_PUSH(threads->states, *(const struct thread *)thread);
}

void sampler_list_threads(const struct sampler *sampler, struct thread_list *threads)
{
    threads->tids.count = threads->states.count = 0;
    for_each_entry(sampler->objects.maps[MAP_THREADS], sizeof(uint32_t), sizeof(struct thread),
                   add_thread, threads);
}

bool sampler_reread_threads(const struct sampler *sampler, struct thread_list *threads)
{
    for (size_t i = 0; i < threads->tids.count; i++)
        if (!sampler_get_thread(sampler, (pid_t)threads->tids.items[i], &threads->states.items[i]))
            return false;
    return true;
}
