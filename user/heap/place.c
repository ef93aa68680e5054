#include "heap/place.h"

#include "php/threads.h"
#include "proc/maps.h"
#include "proc/memory.h"
#include "proc/status.h"

#define STATICS_REACH (UINT64_C(512) << 10)

static int check_layout(const struct php_runtime *runtime, struct error *error)
{
    const struct php_layout *layout = &runtime->layout;
    const uint32_t needed[] = {layout->eg_symbol_table, layout->eg_objects_buckets,
                               layout->cg_arena,        layout->func_vars,
                               layout->closure_func,    layout->object_slots,
                               layout->is_indirect,     layout->dllist_next};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (needed[i] == ABSENT)
            return FAIL(error, ENOTSUP,
                        "the layout from %s is too old to describe a heap; make it again with this "
                        "phpperf, or leave --offsets out",
                        runtime->layout_source);
    return 0;
}

/* They are the mapping that has the executor's globals, and perhaps the one before it. */
static void find_statics(struct heap_place *place)
{
    struct proc_maps maps = {0};
    proc_maps_read(place->pid, &maps);
    const struct proc_mapping *last = proc_maps_find(&maps, place->executor);
    if (last) {
        const struct proc_mapping *before = proc_maps_find(&maps, last->start - 1);
        uint64_t start = before && before->writable && !last->inode ? before->start : last->start;
        place->statics = MAX(start, place->executor - MIN(place->executor, STATICS_REACH)) & ~7ULL;
        place->statics_size = MIN(last->end, place->executor + STATICS_REACH) - place->statics;
    }
    proc_maps_free(&maps);
}

static int add_place(const struct php_process *process, pid_t tid, uint64_t cache,
                     place_list *places, struct error *error)
{
    const struct engine *engine = &process->runtime->engine;
    struct heap_place place = {
        .layout = &process->runtime->layout,
        .pid = process->pid,
        .tid = tid,
        .executor = php_globals_address(process, cache, engine->executor_globals),
        .compiler = php_globals_address(process, cache, engine->compiler_globals),
    };
    if (!cache)
        find_statics(&place);
    int status = php_heap_find(process, cache, &place.heap, error);
    if (status == 0)
        ARRAY_PUSH(*places, place);
    return status;
}

static int add_threads(const struct php_process *process, place_list *places, struct error *error)
{
    int status = FAIL(error, EAGAIN, "no thread of process %d runs PHP; try again", process->pid);
    size_t had = places->count;
    pid_list tids = {0};
    proc_list_threads(process->pid, &tids);
    php_thread_list threads = php_list_threads(process);
    ARRAY_FOR_EACH (tid, tids) {
        pid_t own_tid = proc_innermost_tid(process->pid, *tid);
        ARRAY_FOR_EACH (thread, threads)
            if (php_thread_id(process, thread) == own_tid)
                status = add_place(process, *tid, thread->cache, places, error);
    }
    ARRAY_FREE(threads);
    ARRAY_FREE(tids);
    return places->count > had ? 0 : status;
}

int heap_places_find(struct php_finder *finder, pid_t pid, place_list *places, struct error *error)
{
    struct php_process process;
    int status = php_find_in_process(finder, pid, &process, error)
                     ?: php_check_process(&process, error) ?: check_layout(process.runtime, error);
    if (status < 0)
        return status;
    return process.runtime->engine.threading == THREADING_NONE
               ? add_place(&process, pid, 0, places, error)
               : add_threads(&process, places, error);
}

bool heap_is_in_use(const struct heap_place *place)
{
    return proc_read_word(place->pid, place->executor + place->layout->eg_current_execute_data);
}
