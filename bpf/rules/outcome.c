// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How a request went. An error's message may hold anything, and never leaves the kernel. */
#include "bpf/allocator.h"
#include "bpf/rules/facts.h"

/* E_ERROR, E_PARSE, E_CORE_ERROR, E_COMPILE_ERROR, E_USER_ERROR and E_RECOVERABLE_ERROR */
#define FATAL_ERRORS (1 | 4 | 16 | 64 | 256 | 4096)

/* As little-endian words. */
#define ALLOWED 0x206465776f6c6c41ULL       /* "Allowed " */
#define MAXIMUM 0x206d756d6978614dULL       /* "Maximum " */
#define EXECUTION 0x6f69747563657865ULL     /* "executio" */
#define UNWIND_EXIT 0x7845646e69776e55ULL   /* "UnwindEx" */
#define GRACEFUL_EXIT 0x6c75666563617247ULL /* "Graceful" */

/* Among the properties of Exception and of Error. */
#define FILE_SLOT 3
#define LINE_SLOT 4

GLOBAL int walk_put_fact(walk_handle handle, __u32 fact, __u32 type, __u64 value)
{
    struct walk *walk = port_walk(handle);
    if (!walk || (!(walk->sample.header.flags & SAMPLE_VALUES) && !begin_values(walk)))
        return 0;
    set_zval(walk, type, value);
    return walk_put_value(handle, fact << FACT_SHIFT);
}

GLOBAL int walk_exception(walk_handle handle, __u64 exception)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    const struct zend_layout *zend = &walk->engine.layout;
    __u64 name =
        read_field(walk, read_field(walk, exception, layout->object_class), zend->class_name);
    __u64 start = read_field(walk, name, zend->string_val),
          size = read_field(walk, name, zend->string_len);
    /* From PHP 8, exit() is an exception. A name that cannot be read may be that. */
    if (!start || (start == UNWIND_EXIT && size == sizeof("UnwindExit") - 1) ||
        (start == GRACEFUL_EXIT && size == sizeof("GracefulExit") - 1))
        return 0;
    walk_put_fact(handle, FACT_FAILURE, layout->is_long, FAILED_BY_EXCEPTION);
    walk_put_fact(handle, FACT_CLASS, layout->is_string, name);
    if (layout->object_properties == ABSENT)
        return 1;
    __u64 slots = exception + layout->object_properties + sizeof(__u64);
    walk_load_zval(handle, slots + FILE_SLOT * (__u64)layout->zval_size);
    walk_put_fact(handle, FACT_FILE, walk->zval.type, walk->zval.value);
    walk_load_zval(handle, slots + LINE_SLOT * (__u64)layout->zval_size);
    walk_put_fact(handle, FACT_LINE, walk->zval.type, walk->zval.value);
    return 1;
}

GLOBAL int walk_fatal_error(walk_handle handle, __u32 is_delayed)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout)
        return 0;
    if (is_delayed) {
        walk_put_fact(handle, FACT_FAILURE, layout->is_long, FAILS_SOON);
        return 1;
    }
    __u64 core = global_address(handle, walk, layout->core_globals);
    __u64 message = read_field(walk, core, layout->pg_error_message);
    if (!message || !((__u32)read_field(walk, core, layout->pg_error_type) & FATAL_ERRORS))
        return 0;
    __u64 first = read_field(walk, message, layout->pg_error_text_at), failure = FAILED_OTHERWISE;
    if (first == ALLOWED)
        failure = FAILED_BY_MEMORY;
    else if (first == MAXIMUM &&
             read_field(walk, message + 8, layout->pg_error_text_at) == EXECUTION)
        failure = FAILED_BY_TIME;
    walk_put_fact(handle, FACT_FAILURE, layout->is_long, failure);
    walk_put_fact(handle, FACT_FILE, ZVAL_C_STRING,
                  read_field(walk, core, layout->pg_error_file) + layout->pg_error_file_at);
    walk_put_fact(handle, FACT_LINE, layout->is_long,
                  (__u32)read_field(walk, core, layout->pg_error_line));
    return 1;
}

GLOBAL int walk_status(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout || layout->sg_response_code == ABSENT)
        return 0;
    __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
    int status = (int)read_field(walk, sapi, layout->sg_response_code);
    __u64 code = sapi + layout->sg_response_code;
    if (!sapi || walk->engine.server != SERVER_FASTCGI ||
        (status != 200 && read_word(walk, code + STATUS_LINE_AFTER_CODE)))
        return status;
    return walk_status_header(handle, read_word(walk, code - HEADERS_BEFORE_CODE)) ?: status;
}

GLOBAL __u64 walk_peak_memory(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    __u64 heap = walk ? read_field(walk, walk->vm_stack & ~(CHUNK_BYTES - 1), 0) : 0;
    /* With USE_ZEND_ALLOC=0 there is no chunk. */
    if (!walk || heap % CHUNK_BYTES != HEAP_IN_CHUNK ||
        read_word(walk, heap - HEAP_IN_CHUNK) != heap)
        return 0;
    return read_word(walk, heap + PEAK_IN_HEAP);
}
