/* The JIT's table of traces in a fake PHP, in each shape that PHP has given it. */
#pragma once

#include "bpf/walker/walk.h"
#include "fake_php.h"

#define TRACES 1000
#define CODE 0x7000000ULL
#define CODE_BYTES 64ULL /* of which the last 16 are padding */
#define OPLINES 16

struct form {
    size_t entry, opline_at, exit;
    bool has_pointer;
};

static const struct form shapes[] = {
    {80, 48, 32, false}, {88, 56, 32, true}, {104, 56, 32, true}, {104, 56, 48, true}};

struct jit {
    struct fake_php *php;
    struct walk *walk;
    struct form shape;
    char *table, *opcodes, *foreign;
};

static inline char *entry(const struct jit *jit, size_t id)
{
    return jit->table + id * jit->shape.entry;
}

static inline char *opline(const struct jit *jit, size_t line)
{
    return jit->opcodes + line * jit->php->layout.op_size;
}

/* Every trace is a root, and starts on the line of its id's remainder. */
static inline struct jit make_jit(struct fake_php *php, struct form shape)
{
    fake_call(php, fake_function(php, "hot", "/a"), 1);
    fake_walk(php);
    struct jit jit = {.php = php, .walk = (struct walk *)php->outside, .shape = shape};
    char *restarts = fake_allocate(php, 256), *scripts = fake_allocate(php, 400);
    jit.table = fake_allocate(php, TRACES * shape.entry);
    jit.opcodes = fake_allocate(php, (OPLINES + 1ULL) * php->layout.op_size);
    jit.foreign = opline(&jit, OPLINES);
    for (size_t line = 0; line <= OPLINES; line++)
        PUT(uint32_t, opline(&jit, line), php->layout.op_lineno, line);
    PUT(char *, restarts, SCRIPT_ENTRIES_AFTER_RESTARTS, scripts);
    PUT(uint32_t, restarts, SCRIPT_ENTRIES_AFTER_RESTARTS + 12, shape.has_pointer ? 3 : 10);
    PUT(char *, restarts, 120, scripts); /* some other pointer */
    PUT(char *, restarts, 136, shape.has_pointer ? jit.table : NULL);
    PUT(uint32_t, jit.table, 0, TRACES);
    for (size_t id = 1; id < TRACES; id++) {
        PUT(uint32_t, entry(&jit, id), 0, id);
        PUT(uint32_t, entry(&jit, id), TRACE_ROOT, id);
        PUT(uint32_t, entry(&jit, id), TRACE_CODE_SIZE, CODE_BYTES - 16);
        PUT(char *, entry(&jit, id), shape.opline_at, opline(&jit, id % OPLINES));
        PUT(uint64_t, entry(&jit, id), shape.opline_at + 8, CODE + id * CODE_BYTES);
    }
    jit.walk->process.opcache = (struct opcache){.start = (uintptr_t)php->heap,
                                                 .end = (uintptr_t)php->heap + FAKE_HEAP_BYTES,
                                                 .restarts = (uintptr_t)restarts};
    jit.walk->traces.leaf_opcodes = (uintptr_t)jit.opcodes;
    jit.walk->traces.leaf_size = jit.foreign - jit.opcodes;
    return jit;
}

/* The line at which the running trace starts, less than 0 for its root's, or 0. */
static inline int line_at(const struct jit *jit, size_t id, size_t offset)
{
    struct sample_record *sample = &jit->walk->sample;
    sample->header.flags = SAMPLE_JIT;
    jit->walk->registers[REGISTER_IP] = CODE + id * CODE_BYTES + offset;
    walk_trace(jit->walk);
    int line = (int)sample->frames[0].line;
    return sample->header.flags & SAMPLE_TRACE_START  ? line
           : sample->header.flags & SAMPLE_SIDE_TRACE ? -line
                                                      : 0;
}

/* Makes trace 20 a side trace of 3, of whose exits the first and the last have traces. */
static inline void branch(const struct jit *jit, size_t exits, char *first, char *last)
{
    char *list = fake_allocate(jit->php, exits * jit->shape.exit);
    for (size_t i = 0; i < exits; i++) {
        char *exit = list + i * jit->shape.exit;
        PUT(char *, exit, 0, !i ? first : i == exits - 1 ? last : opline(jit, 1));
        PUT(uint32_t, exit, EXIT_FLAGS, !i || i == exits - 1 ? EXIT_HAS_TRACE : ~EXIT_HAS_TRACE);
    }
    PUT(uint32_t, entry(jit, 3), TRACE_EXIT_COUNT, exits);
    PUT(char *, entry(jit, 3), jit->shape.opline_at + 16, list);
    PUT(char *, entry(jit, 3), jit->shape.opline_at + 24, list + exits * jit->shape.exit);
    PUT(uint32_t, entry(jit, 20), TRACE_ROOT, 3);
    PUT(uint32_t, entry(jit, 20), TRACE_PARENT, 3);
}
