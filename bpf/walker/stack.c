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

GLOBAL __u64 walk_tls_path(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    __u64 pointer = walk ? walk->thread_pointer : 0;
    for (__u32 i = 0; pointer && i < MAX_TLS_STEPS && i < walk->process.tls.steps; i++)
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
    int oplines_matter = (walk->config.flags & CONFIG_LINES) || walk->engine.frameless_functions;
    walk->opline_mask = oplines_matter ? ~0ULL : 0;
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
    walk->runs_cached_code = walk->in_gc = walk->in_compiler = walk->was_long = walk->call_count =
        0;
    walk->inner_frame = walk->delegation.innermost = 0;
    walk->main.size = walk->side.size = 0;
    walk->is_cold = header->time - walk->last_time > COLD_AFTER_NS;
    walk->last_time = header->time;
}

INLINE int read_flag(walk_handle handle, struct walk *walk, __u64 globals, __u32 offset)
{
    __u64 address = global_address(handle, walk, globals);
    return address && read_byte(walk, address + offset);
}

INLINE void find_activity(walk_handle handle, struct walk *walk)
{
    const struct engine *engine = &walk->engine;
    __u64 ip = walk->registers[REGISTER_IP] - walk->process.bias;
    walk->in_interpreter = ip >= engine->interpreter_start && ip < engine->interpreter_end;
    walk->is_leaf_plain = walk->in_interpreter;
    if (walk->in_interpreter)
        return;
    walk->in_gc = read_flag(handle, walk, engine->gc_globals, engine->gc_active);
    walk->in_compiler =
        read_flag(handle, walk, engine->compiler_globals, engine->layout.cg_in_compilation);
    int has_no_jit = (walk->process.flags & (PROCESS_PROBED | PROCESS_HAS_JIT)) == PROCESS_PROBED;
    walk->is_leaf_plain = has_no_jit && !walk->in_compiler;
}

GLOBAL int walk_stack(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    struct sample_header *header = &walk->sample.header;
    reset(walk);
    if (walk->engine.threading != THREADING_NONE) {
        walk->thread_globals = walk_tls_path(handle);
        if (!walk->thread_globals)
            return WALK_NO_PHP;
    } else if (header->tid != header->pid) {
        return WALK_NO_PHP; /* an extension's thread: the one stack belongs to the main thread */
    }
    __u64 executor = global_address(handle, walk, walk->engine.executor_globals);
    if (!executor)
        return WALK_NO_PHP;
    enum walk_result result = read_executor(walk, executor);
    if (result != WALK_DONE)
        return result;
    walk->phase = walk->frame ? 0 : walk_phase(handle);
    if (!walk->frame && !walk->phase && (header->flags & SAMPLE_WAIT))
        return WALK_IDLE;

    set_prefixes(handle, walk);
    find_activity(handle, walk);
    follow_frames(handle, walk);

    if (walk->in_gc)
        header->flags |= SAMPLE_GC;
    int stale_opcode = header->flags & (SAMPLE_JIT | SAMPLE_MAYBE_JIT | SAMPLE_STALE);
    if (walk->in_compiler && (walk->may_be_compiling || stale_opcode))
        header->flags |= SAMPLE_COMPILING;
    /* After auto_prepend_file, the script itself is still to be compiled. */
    if (walk->phase)
        header->flags |= header->flags & SAMPLE_COMPILING ? SAMPLE_BEFORE_SCRIPT : walk->phase;
    return (int)walk->result;
}
