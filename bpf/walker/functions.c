// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A frame's function and line, when the cache does not know its call site. */
#include "bpf/walker/cache.h"

/* Returns 0, or the id that says why the class has no name. */
INLINE __u32 describe_class(walk_handle handle, struct walk *walk, __u64 class)
{
    const struct zend_layout *layout = &walk->engine.layout;
    struct function_record *record = &walk->function;
    if (!read_struct(walk, walk->scratch, larger(layout->class_name, layout->class_flags) + 8,
                     class))
        return ID_UNREADABLE;
    __u32 anonymous = field32(walk->scratch, layout->class_flags) & layout->acc_anon_class;
    record->class_name = walk_string_id(handle, field64(walk->scratch, layout->class_name));
    if (record->class_name < FIRST_ID)
        return record->class_name ? record->class_name : ID_INVALID;
    if (!anonymous)
        return 0;
    record->class_line = read_word(walk, class + layout->class_line_start);
    record->class_file = walk_string_id(handle, read_word(walk, class + layout->class_filename));
    if (record->class_file < FIRST_ID)
        return record->class_file ? record->class_file : ID_UNREADABLE;
    return 0;
}

INLINE __u32 define_function(struct walk *walk)
{
    struct function_record *record = &walk->function;
    __u64 key = mix(walk->content_prefix + KEY_FUNCTION, (__u64)record->name << 32 | record->file);
    key = mix(key, (__u64)record->class_name << 32 | record->line);
    key = mix(key, (__u64)record->class_file << 32 | record->class_line);
    __u32 id = cache_get(walk, BY_CONTENT, key);
    return id ? id : define(walk, key, record, sizeof(*record), &record->id);
}

/* Returns the function's value with its rule, or ID_UNREADABLE. */
INLINE __u64 add_rule(walk_handle handle, struct walk *walk, __u32 id, __u64 name, __u64 class)
{
#ifdef PORT_WANTS_CALLS
    if (PORT_WANTS_CALLS(walk) && name && !is_missing(id)) {
        __u64 key = mix(walk->content_prefix + KEY_RULE, id);
        __u64 found = cache_get(walk, BY_CONTENT, key);
        if (!found) {
            found = (__u32)walk_find_rule(handle, name, class);
            if (!found)
                return ID_UNREADABLE;
            cache_put(walk, BY_CONTENT, key, found);
        }
        return (found - 1) << FUNCTION_RULE_SHIFT | id;
    }
#endif
    return id;
}

GLOBAL __u64 walk_function_id(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return ID_INVALID;
    const struct zend_layout *layout = &walk->engine.layout;
    int internal = field8(walk->func, layout->func_type) == layout->type_internal;
    __u32 flags = field32(walk->func, layout->func_flags);
    __u64 name = field64(walk->func, layout->func_name);
    __u64 opcodes = internal ? 0 : field64(walk->func, layout->func_opcodes);
    __u64 class = field64(walk->func, layout->func_scope);
    /* File-level code and closures run in a class's scope, but are not named after it. */
    if (!name || (layout->acc_fake_closure && (flags & layout->acc_closure) &&
                  !(flags & layout->acc_fake_closure)))
        class = 0;

    int shared = (internal || in_opcache(walk, opcodes)) && (!name || in_opcache(walk, name)) &&
                 (!class || in_opcache(walk, class));
    __u64 key = (shared ? walk->opcache_prefix : walk->request_prefix) + KEY_FUNCTION;
    key = mix(mix(mix(key, opcodes), name), class);
    if (walk->is_cold) {
        load_bucket(walk, string_key(walk, name));
        load_bucket(walk, string_key(walk, field64(walk->func, layout->func_filename)));
    }
    __u64 value = cache_get(walk, BY_ADDRESS, key);
    if (value)
        return value;

    struct function_record *record = &walk->function;
    *record = (struct function_record){.type = RECORD_FUNCTION, .internal = internal};
    __u64 name_value = walk_string_id(handle, name);
    if (is_missing(name_value))
        return (__u32)name_value;
    record->name = name_value;
    /* Outside opcache, the code of files, evals and closures is freed while the request goes on. */
    int stays = internal ? (name_value & STRING_STAYS) != 0
                         : shared || (name && !(name_value & STRING_NAMES_CLOSURE));
    /* One value to keep, not four: on Linux 5.10 the calls from here use all of BPF's stack. */
    key = stays ? key : 0;
    OPAQUE(key);
    if (!internal) {
        record->line = field32(walk->func, layout->func_line_start);
        record->file = walk_string_id(handle, field64(walk->func, layout->func_filename));
        /* An encoder may leave a function with no file. */
        if (is_missing(record->file) || (!record->file && !record->name))
            return record->file ? record->file : ID_INVALID;
    }
    __u32 missing = class ? describe_class(handle, walk, class) : 0;
    if (missing)
        return missing;

    value = add_rule(handle, walk, define_function(walk), name, class);
    if (key && !is_missing(value)) {
        value |= FUNCTION_STAYS;
        cache_put(walk, BY_ADDRESS, key, value);
    }
    return value;
}

INLINE int read_function(struct walk *walk, __u64 func)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u32 end = larger(larger(layout->func_line_start, layout->func_filename),
                       larger(layout->func_opcodes, layout->func_refcount));
    if (port_read(walk, walk->func, (end + 8) & (STRUCT_BYTES - 1), func) == 0)
        return 1;
    /* An internal function is shorter, and may end where its mapping does. */
    return read_struct(walk, walk->func, larger(layout->func_name, layout->func_scope) + 8, func) &&
           field8(walk->func, layout->func_type) == layout->type_internal;
}

INLINE int is_own_opline(const struct walk *walk, __u64 opline)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 offset = opline - field64(walk->func, layout->func_opcodes);
    return offset < (__u64)field32(walk->func, layout->func_last) * layout->op_size &&
           offset % layout->op_size == 0;
}

/* The interpreter keeps the running opline in a register, and saves it only now and then. */
INLINE __u64 running_opline(struct walk *walk, __u64 saved)
{
    const __u64 *registers = walk->registers;
    __u64 opline = saved;
    if (is_own_opline(walk, registers[REGISTER_OPLINE]))
        opline = registers[REGISTER_OPLINE];
    else if (registers[REGISTER_TAIL_CALL_FRAME] == walk->inner_frame &&
             is_own_opline(walk, registers[REGISTER_TAIL_CALL_OPLINE]))
        opline = registers[REGISTER_TAIL_CALL_OPLINE];
    return opline;
}

/* Code from the JIT keeps neither opline up to date. Returns the sample's flag, if it needs one. */
GLOBAL int walk_note_jit(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !(walk->process.flags & PROCESS_PROBED))
        return SAMPLE_MAYBE_JIT;
    const struct opcache *opcache = &walk->process.opcache;
    if (!(walk->process.flags & PROCESS_HAS_JIT))
        return 0;
    if (!opcache->end)
        return SAMPLE_STALE;
    /* The JIT's buffer is the rest of opcache's memory: see user/php/opcache.c. */
    if (walk->jit_end_holds_for != walk->opcache_prefix || walk->jit_end <= opcache->end) {
        __u64 segment = read_word(walk, read_word(walk, opcache->start));
        walk->jit_end = opcache->start + read_word(walk, segment);
        walk->jit_end_holds_for = walk->opcache_prefix;
    }
    __u64 ip = walk->registers[REGISTER_IP], ends[2];
    if (ip >= opcache->end && ip < walk->jit_end) {
        const struct zend_layout *layout = &walk->engine.layout;
        walk->traces.leaf_opcodes = field64(walk->func, layout->func_opcodes);
        walk->traces.leaf_size = (__u64)field32(walk->func, layout->func_last) * layout->op_size;
        return SAMPLE_JIT;
    }
    if (walk->jit_end <= opcache->end ||
        port_read(walk, ends, sizeof(ends), walk->jit_end - sizeof(ends)) != 0)
        return SAMPLE_MAYBE_JIT;
    return ends[0] == ends[1] ? 0 : SAMPLE_STALE;
}

/* Swoole starts a coroutine's stack with a blank frame, one above where a fiber has its own. */
INLINE int is_coroutine_base(const struct walk *walk)
{
    return !walk->frame && !walk->site.call_info && !walk->site.opline &&
           walk->inner_frame % PAGE_BYTES == VM_STACK_HEADER + walk->engine.layout.frame_size;
}

/* From PHP 8.4 some internal functions are called without a frame: the opline names them. */
INLINE int push_frameless(walk_handle handle, struct walk *walk, __u32 index)
{
    __u64 table = read_word(walk, walk->process.bias + walk->engine.frameless_functions);
    __u32 id = ID_UNREADABLE;
    if (table && read_function(walk, read_word(walk, table + 8ULL * index)))
        id = walk_function_id(handle);
    /* With an observer installed, the call has a real frame too. */
    __u32 count = walk->sample.header.frame_count;
    if (count && walk->sample.frames[(count - 1) & (MAX_FRAMES - 1)].function == id)
        return 0;
    if (walk->at_leaf)
        walk->sample.header.flags |= SAMPLE_FRAMELESS;
    return push_frame(walk, id, 0);
}

INLINE int push_missing(struct walk *walk, __u32 id)
{
    if (walk->result != WALK_DONE)
        return 1;
    /* PHP frees an included file's code just before it leaves the frame: that is its caller's. */
    if (id == ID_INVALID && walk->at_leaf && walk->frame)
        return 0;
    return push_frame(walk, id, 0);
}

/* The frame that a coroutine or a fiber starts with is no call. */
INLINE int is_stack_base(struct walk *walk, int internal)
{
    if (internal && field64(walk->func, walk->engine.layout.func_name))
        return 0;
    if (is_coroutine_base(walk))
        return 1;
    /* A fiber has no resumer for a moment as it suspends. */
    if (internal && !walk->frame && walk->sample.header.frame_count)
        walk->sample.header.root = ROOT_SWITCHING;
    return internal;
}

/* Of the opline in walk.scratch. */
INLINE __u32 line_of_opline(const struct walk *walk)
{
    __u32 flags = walk->config.flags;
    __u32 line = flags & CONFIG_LINES ? field32(walk->scratch, walk->engine.layout.op_lineno) : 0;
    return line > LINE_MASK && (flags & CONFIG_CALLS) ? 0 : line;
}

/* Whether walk_step() has looked for this frame's site. */
INLINE int is_sought(const struct walk *walk, __u64 opline)
{
    int is_any_opline = !walk->opline_mask && in_opcache(walk, walk->site.func);
    return !walk->at_leaf ||
           (walk->is_leaf_plain && (is_any_opline || opline == walk->registers[REGISTER_OPLINE]));
}

INLINE int name_frame(walk_handle handle, struct walk *walk)
{
    const struct zend_layout *layout = &walk->engine.layout;
    if (!read_function(walk, walk->site.func))
        return push_missing(walk, ID_UNREADABLE);
    __u8 type = field8(walk->func, layout->func_type);
    __u32 flags = field32(walk->func, layout->func_flags);
    int internal = type == layout->type_internal;
    if (!internal && type != layout->type_user && type != layout->type_eval)
        return push_missing(walk, ID_INVALID);

    if (is_stack_base(walk, internal))
        return 0;
    if (!internal && (flags & layout->acc_trampoline))
        return 0; /* about to turn into the frame of __call() */
    if (!internal && !walk->frame && !walk->site.call_info && !walk->delegation.innermost) {
        /* For a moment opcache's optimizer puts a made-up frame in place of the whole stack. */
        walk->sample.header.frame_count = 0;
        walk->sample.header.flags |= SAMPLE_COMPILING;
        return end_walk(walk, ROOT_SWITCHING);
    }

    __u64 value = walk_function_id(handle);
    if (is_missing(value))
        return push_missing(walk, value);
    /* A line carries the rule, so that a call site in the cache has it too. */
    __u32 line = value >> FUNCTION_RULE_SHIFT << CALL_SHIFT_IN_LINE;
    if (internal)
        return push_frame(walk, value, line);

    int cached = !field64(walk->func, layout->func_refcount);
    walk->runs_cached_code |= cached;
    __u64 opline = walk->site.opline;
    if (walk->at_leaf) {
        opline = running_opline(walk, opline);
        if (cached && !walk->in_interpreter) /* only cached code is ever compiled */
            walk->sample.header.flags |= walk_note_jit(handle);
    }
    /* While an exception unwinds, the opline is a shared one with no line. */
    if (!is_own_opline(walk, opline) || !read_struct(walk, walk->scratch, layout->op_size, opline))
        return push_frame(walk, value, line);

    line |= line_of_opline(walk);
    __u32 opcode = field8(walk->scratch, layout->op_opcode);
    if (walk->at_leaf)
        walk->may_be_compiling = opcode == layout->opcode_include;
    if (opcode >= layout->opcode_frameless_first && opcode <= layout->opcode_frameless_last &&
        walk->engine.frameless_functions)
        return push_frameless(handle, walk, field32(walk->scratch, layout->op_extended_value)) ||
               push_frame(walk, value, line);

    __u32 call_info = walk->site.call_info;
    int site_stays = call_info & layout->call_code
                         ? in_opcache(walk, opline)
                         : (value & FUNCTION_STAYS) && !(flags & layout->acc_closure);
    if (site_stays && is_sought(walk, opline))
        cache_put(walk, BY_ADDRESS, site_key(walk, walk->site.func, opline, call_info),
                  (__u64)line << 32 | (__u32)value);
    return push_frame(walk, value, line);
}

GLOBAL int walk_name_frame(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    int done = name_frame(handle, walk);
    if (!done && walk->site.generator && (walk->at_leaf || walk->in_gc))
        done = walk_check_generator(handle, walk->site.generator);
    walk->at_leaf = 0;
    return done;
}
