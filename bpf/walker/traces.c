// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Code from the tracing JIT keeps no opline, but zend_jit_traces says where each trace starts. The
 * table is read anew for each sample, while the thread stands in that code, so no restart can come
 * between the two.
 *
 * No header describes it, and patch releases change its entries' size. So its shape is taken from
 * its first entry, and an entry counts only if it has its own index and the running address.
 */
#include "bpf/walker/cache.h"

#define MAX_TRACES (1 << 17) /* above the highest opcache.jit_max_root_traces */
#define SEARCH_STEPS 17
#define MAX_EXITS 128
#define FIRST_TRACE (1ULL << 32 | 1) /* the id and root of entry 1 */
#define MIN_TRACE_WORDS 10
#define MAX_TRACE_WORDS 20
#define SCRIPT_ENTRY_BYTES 40

/* The pointers that follow a trace's opline. */
enum trace_word {
    WORD_OPLINE,
    WORD_CODE,
    WORD_EXITS,
    WORD_STACK_MAP,
};

/* An old verifier checks even the functions that nothing calls, but only up to here. */
INLINE struct walk *walk_with_lines(walk_handle handle)
{
#ifdef PORT_MAY_WANT_LINES
    if (!PORT_MAY_WANT_LINES)
        return 0;
#endif
    return port_walk(handle);
}

INLINE __u64 trace_word(const struct walk *walk, enum trace_word word)
{
    return field64(walk->scratch, walk->traces.opline_at + 8 * word);
}

/* Into walk.scratch. */
INLINE int read_trace(struct walk *walk, __u32 id)
{
    const struct trace_search *search = &walk->traces;
    return read_target(walk, walk->scratch, 8 * MIN_TRACE_WORDS + 8,
                       search->table + (__u64)id * search->entry_size) &&
           (__u32)walk->scratch[0] == id;
}

/* Returns whether a table with any trace in it lies there. */
GLOBAL int walk_try_traces(walk_handle handle, __u64 table)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk || !in_opcache(walk, table) || !read_target(walk, walk->scratch, STRUCT_BYTES, table))
        return 0;
    __u32 count = walk->scratch[0], words = MIN_TRACE_WORDS; /* entry 0 holds only counters */
    while (words < MAX_TRACE_WORDS && !walk->scratch[words])
        words++;
    if (count < 2 || count > MAX_TRACES || walk->scratch[words] != FIRST_TRACE)
        return 0;
    struct trace_search *search = &walk->traces;
    search->table = table;
    search->entry_size = 8 * words;
    search->low = 1;
    search->high = count;
    /* In 8.0 the opline is the first pointer, and the code, which lies elsewhere, the second. */
    search->opline_at = TRACE_POINTERS;
    if (in_opcache(walk, walk->scratch[words + TRACE_POINTERS / 8 + 1]))
        search->opline_at += 8;
    return 1;
}

/* Traces lie in the order of their ids. Returns non-zero at the end; `low` is 0 if none was found.
 */
GLOBAL int walk_halve_traces(walk_handle handle)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk)
        return 1;
    struct trace_search *search = &walk->traces;
    __u32 middle = (search->low + search->high) / 2;
    if (search->low >= search->high || !read_trace(walk, middle)) {
        search->low = 0;
        return 1;
    }
    __u64 ip = walk->registers[REGISTER_IP], code = trace_word(walk, WORD_CODE);
    if (ip - code < field32(walk->scratch, TRACE_CODE_SIZE))
        return 1;
    if (ip < code)
        search->high = middle;
    else
        search->low = middle + 1;
    return 0;
}

/* 0 unless the opline is the leaf's: a trace goes on into the functions that it calls. */
GLOBAL __u64 walk_leaf_line(walk_handle handle, __u64 opline)
{
    struct walk *walk = walk_with_lines(handle);
    __u32 line = 0;
    if (walk && opline - walk->traces.leaf_opcodes < walk->traces.leaf_size)
        read_target(walk, &line, sizeof(line), opline + walk->engine.layout.op_lineno);
    return line <= LINE_MASK ? line : 0;
}

/* Returns non-zero once the exits are done, or have been found to disagree. */
GLOBAL int walk_next_exit(walk_handle handle)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk || !walk->traces.exits_left)
        return 1;
    struct trace_search *search = &walk->traces;
    if (!read_target(walk, walk->scratch, EXIT_FLAGS + 4, search->exit))
        return 1;
    if (field32(walk->scratch, EXIT_FLAGS) & EXIT_HAS_TRACE) {
        __u32 line = walk_leaf_line(handle, walk->scratch[0]);
        if (!line || (search->line && search->line != line))
            return 1;
        search->line = line;
    }
    search->exit += search->exit_size;
    return !--search->exits_left;
}

/*
 * A side trace starts at one of its parent's exits, and PHP notes only which exits have one. So its
 * line is known if all of those are on the same.
 */
GLOBAL __u64 walk_side_trace_line(walk_handle handle, __u32 parent)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk || !read_trace(walk, parent))
        return 0;
    struct trace_search *search = &walk->traces;
    __u32 count = field32(walk->scratch, TRACE_EXIT_COUNT);
    /* The stack map is allocated right after the exits, which gives their size. */
    __u64 size = trace_word(walk, WORD_STACK_MAP) - trace_word(walk, WORD_EXITS);
    if (!count || size % (8ULL * count) || size / count > STRUCT_BYTES ||
        size / count <= EXIT_FLAGS)
        return 0;
    search->exit = trace_word(walk, WORD_EXITS);
    search->exit_size = size / count;
    search->exits_left = count;
    search->line = 0;
    NO_UNROLL
    for (int i = 0; i < MAX_EXITS && !walk_next_exit(handle); i++) {
    }
    return search->exits_left ? 0 : search->line;
}

/* ZCSG(jit_traces) moves in patch releases, so each pointer around it is tried. */
GLOBAL int walk_find_traces(walk_handle handle)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk)
        return 0;
    __u64 *globals = walk->traces.opcache_globals;
    if (!read_target(walk, globals, 8 * OPCACHE_GLOBALS_WORDS, walk->process.opcache.restarts))
        return 0;
    const __u32 scripts = SCRIPT_ENTRIES_AFTER_RESTARTS / 8;
    NO_UNROLL
    for (__u32 i = scripts + 1; i < OPCACHE_GLOBALS_WORDS; i++)
        if (walk_try_traces(handle, globals[i]))
            return 1;
    /* Early releases of 8.0 keep no pointer. There the table follows that of the scripts. */
    return walk_try_traces(handle,
                           globals[scripts] + SCRIPT_ENTRY_BYTES * (globals[scripts + 1] >> 32));
}

/* Leaves the running trace in walk.scratch. */
GLOBAL int walk_find_trace(walk_handle handle)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk || !walk_find_traces(handle))
        return 0;
    NO_UNROLL
    for (int i = 0; i < SEARCH_STEPS; i++)
        if (walk_halve_traces(handle))
            return walk->traces.low != 0;
    return 0;
}

GLOBAL int walk_trace(walk_handle handle)
{
    struct walk *walk = walk_with_lines(handle);
    if (!walk || !walk_find_trace(handle))
        return 0;
    __u32 root = field32(walk->scratch, TRACE_ROOT), parent = field32(walk->scratch, TRACE_PARENT);
    __u32 line = parent ? walk_side_trace_line(handle, parent)
                        : walk_leaf_line(handle, trace_word(walk, WORD_OPLINE));
    __u16 flags = SAMPLE_TRACE_START;
    if (!line && parent && read_trace(walk, root)) {
        line = walk_leaf_line(handle, trace_word(walk, WORD_OPLINE));
        flags = SAMPLE_SIDE_TRACE;
    }
    if (!line)
        return 0;
    struct frame *leaf = &walk->sample.frames[(walk->sample.header.flags & SAMPLE_FRAMELESS) != 0];
    leaf->line = (walk->config.flags & CONFIG_CALLS ? leaf->line & ~LINE_MASK : 0) | line;
    walk->sample.header.flags |= flags;
    return 0;
}
