// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The start and end of a walk: the thread's globals, and the prefixes of the name cache. */
#include "bpf/walker/cache.h"

/* A frame takes up to three steps. */
#define BATCHES (3 * MAX_FRAMES / 64)
#define COLD_AFTER_NS 2000000

GLOBAL __u64 walk_thread_global(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    __u64 place = read_word(walk, address);
    if (!(__u32)place)
        return 0;
    if (walk->engine.threading == THREADING_BY_OFFSET)
        return walk->thread_globals + place;
    return read_word(walk, read_word(walk, walk->thread_globals) + 8ULL * ((__u32)place - 1));
}

INLINE __u64 find_thread_globals(struct walk *walk)
{
    __u64 pointer = walk->thread_pointer;
    for (__u32 i = 0; i < MAX_TLS_STEPS && i < walk->process.tls.steps && pointer; i++)
        pointer = read_word(walk, pointer + walk->process.tls.offsets[i]);
    return pointer;
}

INLINE __u64 globals_field(const struct walk *walk, __u32 offset)
{
    return walk->scratch[((offset - walk->engine.layout.eg_symtable_cache_limit) / 8) %
                         (GLOBALS_BYTES / 8)];
}

INLINE enum walk_result read_executor(struct walk *walk, __u64 globals)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u32 first = layout->eg_symtable_cache_limit;
    __u64 size = larger(layout->eg_current_execute_data, layout->eg_vm_stack) + 8 - first;
    OPAQUE(size);
    if (size > GLOBALS_BYTES)
        return WALK_WRONG_LAYOUT;
    walk->frame = 0;
    if (!read_target(walk, walk->scratch, size, globals + first)) {
        /* A page comes into memory when it is first used: PHP has not started yet. */
        int starting =
            (walk->process.flags & PROCESS_SEEN_FROM_EXEC) && walk->process.announced < 2;
        return starting ? WALK_DONE : WALK_UNREADABLE;
    }
    walk->frame = globals_field(walk, layout->eg_current_execute_data);
    walk->vm_stack = globals_field(walk, layout->eg_vm_stack);
    walk->vm_stack_end = globals_field(walk, layout->eg_vm_stack_end);
    walk->has_included = field32(walk->scratch, INCLUDED_COUNT_AFTER_LIMIT) != 0;

    /* Once PHP has started, its globals point into themselves. Nothing else there would. */
    __u64 limit = globals_field(walk, first);
    int started = limit >= globals + layout->eg_symtable_cache && limit <= globals + first;
    return started || (!limit && !walk->frame) ? WALK_DONE : WALK_WRONG_LAYOUT;
}

INLINE void set_opcache_prefix(struct walk *walk)
{
    struct process *process = &walk->process;
    __u64 distance = process->opcache.start_time - process->opcache.restarts;
    /* Opcache does not restart while a request that has begun to run code goes on. */
    if (walk->opcache_prefix_holds_for == walk->request_prefix && process->opcache.end)
        return;
    walk->opcache_prefix = ~walk->request_prefix;
    walk->opcache_prefix_holds_for = 0;
    if (!process->opcache.end)
        return;
    if (distance < 24 ||
        !read_struct(walk, walk->scratch, distance + 8, process->opcache.restarts) ||
        field64(walk->scratch, distance) != process->opcache_started) {
        /* Apache's reload sets up opcache anew, without an exec. */
        process->opcache.start = process->opcache.end = 0;
        process->flags &= ~PROCESS_PROBED;
        return;
    }
    __u64 restarts = walk->scratch[0] + walk->scratch[1] + walk->scratch[2];
    walk->opcache_prefix = mix(mix(walk->config.seed, process->opcache.id), restarts);
    if (walk->frame)
        walk->opcache_prefix_holds_for = walk->request_prefix;
}

INLINE void set_prefixes(walk_handle handle, struct walk *walk)
{
    struct sample_header *header = &walk->sample.header;
    __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
    if (sapi)
        header->request_time = read_word(walk, sapi + walk->engine.layout.sg_global_request_time);
    /* The time of a request tells it from the others. Until it is set, trust only this sample. */
    walk->request_prefix = mix(mix(walk->config.seed, (__u64)header->serial << 32 | header->tid),
                               header->request_time ? header->request_time : header->time);
    /* A process can choose bytes that collide, but then only among its own names. */
    walk->content_prefix = mix(~walk->config.seed, walk->process.lineage);
    set_opcache_prefix(walk);
}

INLINE void follow_frames(walk_handle handle, struct walk *walk)
{
    int ended = walk_steps(handle);
    walk->was_long = !ended || walk->bytes_left < MAX_WALK_BYTES / 2;
    NO_UNROLL
    for (int batch = 1; batch < BATCHES && !ended; batch++)
        ended = walk_steps(handle);
    if (!ended)
        walk->sample.header.root = ROOT_TOO_DEEP;
    /* A chain of generators that was cut short lacks its inner end. */
    if (walk->delegation.innermost)
        walk->sample.header.frame_count = walk->delegation.first;
}

INLINE void reset(struct walk *walk)
{
    struct sample_header *header = &walk->sample.header;
    header->type = RECORD_SAMPLE;
    header->frame_count = 0;
    header->root = ROOT_REACHED;
    header->request_time = header->fault_address = 0;
    header->script = header->method = header->path = ID_NONE;
    walk->result = WALK_DONE;
    walk->bytes_left = MAX_WALK_BYTES;
    walk->at_leaf = walk->may_be_compiling = 1;
    walk->runs_cached_code = walk->in_gc = walk->was_long = walk->call_count = 0;
    walk->inner_frame = walk->delegation.innermost = 0;
    walk->main.size = walk->side.size = 0;
    walk->is_cold = header->time - walk->last_time > COLD_AFTER_NS;
    walk->last_time = header->time;
}

GLOBAL int walk_stack(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    const struct engine *engine = &walk->engine;
    reset(walk);
    if (engine->threading != THREADING_NONE) {
        walk->thread_globals = find_thread_globals(walk);
        if (!walk->thread_globals)
            return WALK_NO_PHP;
    } else if (walk->sample.header.tid != walk->sample.header.pid) {
        return WALK_NO_PHP; /* an extension's thread: the one stack belongs to the main thread */
    }
    __u64 executor = global_address(handle, walk, engine->executor_globals);
    if (!executor)
        return WALK_NO_PHP;
    enum walk_result result = read_executor(walk, executor);
    if (result != WALK_DONE)
        return result;
    int phase = walk->frame ? 0 : walk_phase(handle);
    if (!walk->frame && !phase && (walk->sample.header.flags & SAMPLE_WAIT))
        return WALK_IDLE;

    set_prefixes(handle, walk);
    __u64 ip = walk->registers[REGISTER_IP] - walk->process.bias;
    walk->in_interpreter = ip >= engine->interpreter_start && ip < engine->interpreter_end;
    if (!walk->in_interpreter) {
        __u64 collector = global_address(handle, walk, engine->gc_globals);
        walk->in_gc = collector && read_byte(walk, collector + engine->gc_active);
    }
    follow_frames(handle, walk);

    if (walk->in_gc)
        walk->sample.header.flags |= SAMPLE_GC;
    int stale_opcode = walk->sample.header.flags & (SAMPLE_JIT | SAMPLE_MAYBE_JIT | SAMPLE_STALE);
    if (!walk->in_interpreter && (walk->may_be_compiling || stale_opcode)) {
        __u64 compiler = global_address(handle, walk, engine->compiler_globals);
        if (compiler && read_byte(walk, compiler + engine->layout.cg_in_compilation))
            walk->sample.header.flags |= SAMPLE_COMPILING;
    }
    /* After auto_prepend_file, the script itself is still to be compiled. */
    if (phase)
        walk->sample.header.flags |=
            walk->sample.header.flags & SAMPLE_COMPILING ? SAMPLE_BEFORE_SCRIPT : phase;
    return (int)walk->result;
}
