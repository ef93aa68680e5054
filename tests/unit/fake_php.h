/* PHP's structures, built in this process's own memory from a real layout, for the walker to read.
 */
#pragma once

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "php/layout.h"
#include "rule/calls.h"
#include "sampler/outside.h"
#include "symbol/frames.h"
#include "symbol/stacks.h"

#define FAKE_HEAP_BYTES (4 << 20)
#define FAKE_STACK_BYTES (1 << 20)
#define FAKE_OPLINES 4

struct fake_php {
    char *heap, *heap_top, *vm_stack, *vm_stack_top, *executor, *sapi, *current;
    struct php_layout layout;
    struct engine engine;
    struct process process;
    struct config config;
    struct walker_rules rules;
    struct decoder decoder;
    struct outside *outside;
    struct names *names;
    struct stacks *stacks;
    struct symbols *symbols;
    size_t definitions;
    struct buffer text;
    /* See fake_values.h. */
    struct rules parsed;
    struct calls *calls;
    struct tally tally;
    const char *const *markers;
    unsigned sample_flags;
    uint64_t losses;
    int64_t time;
    bool is_counted;
};

#define PUT(type, base, offset, value) memcpy((base) + (offset), &(type){value}, sizeof(type))

static inline char *fake_allocate(struct fake_php *php, size_t size)
{
    php->heap_top += (size + 7) & ~(size_t)7;
    return php->heap_top - ((size + 7) & ~(size_t)7);
}

/* Opcache takes all allocated since `start`. Returns its three restart counts and start time. */
static inline uint64_t *fake_opcache(struct fake_php *php, const char *start)
{
    const char *end = php->heap_top;
    uint64_t *globals = (uint64_t *)fake_allocate(php, 32);
    php->process.opcache = (struct opcache){7, (uintptr_t)start, (uintptr_t)end, (uintptr_t)globals,
                                            (uintptr_t)&globals[3]};
    return globals;
}

static inline void fake_define(void *context, const struct ring_record *record)
{
    struct fake_php *php = context;
    if (record->type == RECORD_SAMPLE) {
        php->markers = calls_take_sample(php->calls, record->sample, record->values);
        php->is_counted = calls_is_counted(php->calls, record->sample, record->values);
        return;
    }
    php->definitions++;
    names_define(php->names, record->bytes, record->size);
}

static inline struct fake_php *fake_php_new(uint32_t version, size_t max_depth)
{
    struct php_layout layout;
    if (!php_layout_table(&(struct php_build){version, EM_X86_64, false}, &layout))
        abort();
    struct fake_php *php = xcalloc(1, sizeof(*php));
    php->layout = layout;
    php_layout_to_zend(&layout, &php->engine.layout);
    const struct zend_layout *zend = &php->engine.layout;
    php->heap = php->heap_top = xcalloc(FAKE_HEAP_BYTES, 1);
    php->executor = fake_allocate(php, 2048);
    php->sapi = fake_allocate(php, 1024);
    php->vm_stack = fake_allocate(php, FAKE_STACK_BYTES);
    php->vm_stack_top = php->vm_stack + 32;
    PUT(char *, php->executor, zend->eg_symtable_cache_limit,
        php->executor + zend->eg_symtable_cache_limit);
    PUT(char *, php->executor, zend->eg_vm_stack, php->vm_stack);
    PUT(char *, php->executor, zend->eg_vm_stack_end, php->vm_stack + FAKE_STACK_BYTES);
    php->engine.executor_globals = (uintptr_t)php->executor;
    php->engine.sapi_started = layout.sg_sapi_started;
    php->engine.sapi_globals = (uintptr_t)php->sapi;
    php->process.flags = PROCESS_PROBED;
    php->config = (struct config){.flags = CONFIG_LINES, .seed = 1};
    php->decoder = (struct decoder){.on_record = fake_define, .context = php};
    php->outside = outside_new(0, &(struct query_keys){0}, &php->rules, &php->decoder);
    php->names = names_new();
    php->stacks = stacks_new(php->names, max_depth, true);
    php->symbols = symbols_new();
    return php;
}

static inline void fake_php_free(struct fake_php *php)
{
    buffer_free(&php->text);
    calls_free(php->calls);
    rules_free(&php->parsed);
    ARRAY_FREE(php->rules.paths);
    ARRAY_FREE(php->rules.functions);
    decoder_free(&php->decoder);
    symbols_release(php->symbols);
    stacks_free(php->stacks);
    names_free(php->names);
    outside_free(php->outside);
    free(php->heap);
    free(php);
}

static inline char *fake_string(struct fake_php *php, const char *text)
{
    const struct zend_layout *zend = &php->engine.layout;
    char *string = fake_allocate(php, zend->string_val + strlen(text) + 1);
    PUT(uint32_t, string, zend->string_type_info, zend->string_type | zend->string_interned);
    PUT(uint64_t, string, zend->string_len, strlen(text));
    memcpy(string + zend->string_val, text, strlen(text) + 1);
    return string;
}

/* With no file it is an internal function; with no name, file-level code. Opline i is on line i. */
static inline char *fake_function(struct fake_php *php, const char *name, const char *file)
{
    const struct zend_layout *zend = &php->engine.layout;
    char *func = fake_allocate(php, 256);
    PUT(uint8_t, func, zend->func_type, file ? zend->type_user : zend->type_internal);
    PUT(char *, func, zend->func_name, name ? fake_string(php, name) : NULL);
    if (!file)
        return func;
    char *opcodes = fake_allocate(php, (size_t)FAKE_OPLINES * zend->op_size);
    for (uint32_t i = 0; i < FAKE_OPLINES; i++)
        PUT(uint32_t, opcodes + (size_t)i * zend->op_size, zend->op_lineno, i);
    PUT(char *, func, zend->func_opcodes, opcodes);
    PUT(uint32_t, func, zend->func_last, FAKE_OPLINES);
    PUT(char *, func, zend->func_filename, fake_string(php, file));
    return func;
}

/* Makes `frame` the current one, called by the one that was. */
static inline char *fake_enter(struct fake_php *php, char *frame, char *func, uint32_t line)
{
    const struct zend_layout *zend = &php->engine.layout;
    char *opcodes = NULL;
    if (func)
        memcpy(&opcodes, func + zend->func_opcodes, sizeof(opcodes));
    PUT(char *, frame, zend->frame_func, func);
    PUT(char *, frame, zend->frame_opline, opcodes ? opcodes + (size_t)line * zend->op_size : NULL);
    PUT(char *, frame, zend->frame_prev, php->current);
    PUT(uint32_t, frame, zend->frame_call_info, 1); /* anything but the optimizer's 0 */
    PUT(char *, php->executor, zend->eg_current_execute_data, frame);
    return php->current = frame;
}

static inline char *fake_call(struct fake_php *php, char *func, uint32_t line)
{
    php->vm_stack_top += 96;
    return fake_enter(php, php->vm_stack_top - 96, func, line);
}

/* The stack in the folded format, with lines; NULL if the walker gives none. */
static inline const char *fake_walk(struct fake_php *php)
{
    struct value_layout values = php_layout_of_values(&php->layout);
    struct outside_thread thread = {.pid = getpid(),
                                    .tid = getpid(),
                                    .process = &php->process,
                                    .engine = &php->engine,
                                    .value_layout = &values};
    struct sample_record *sample;
    if (outside_walk(php->outside, &php->config, &thread, &sample) < 0)
        return NULL;
    php->markers = NULL;
    sample->header.flags |= php->sample_flags;
    sample->header.time = php->time;
    if (sample->header.flags & SAMPLE_VALUES)
        outside_emit(php->outside, php->losses);
    unsigned flaws;
    frame_list frames = {0};
    symbol_stack_frames(
        php->symbols, stacks_build(php->stacks, php->symbols, sample, false, php->markers, &flaws),
        &frames);
    buffer_clear(&php->text);
    ARRAY_FOR_EACH (frame, frames) {
        buffer_append_text(&php->text, frame == frames.items ? "" : ";");
        symbol_append_frame_name(&php->text, php->symbols, *frame, true);
    }
    ARRAY_FREE(frames);
    return buffer_text(&php->text);
}
