/*
 * The search for the JIT's running trace, in a sound table that the input has edited. Its first
 * byte chooses the table's shape, and its second the trace.
 */
#include "tests/fuzz/damage.h"
#include "tests/unit/fake_traces.h"

#define EDITED_TRACES 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Building one takes far longer than a search, so each is kept, with a copy to restore it from. */
struct subject {
    struct jit jit;
    char *globals, *sound; /* opcache's globals come first, then the table, oplines and exits */
    size_t size;
};

static void prepare(struct subject *subject, struct form shape)
{
    struct jit *jit = &subject->jit;
    if (!subject->sound) {
        struct fake_php *php = fake_php_new(80200, 1024);
        target = php;
        *jit = make_jit(php, shape);
        branch(jit, 5, opline(jit, 9), opline(jit, 9));
        if (line_at(jit, 20, 0) != 9)
            abort();
        const struct opcache *opcache = &jit->walk->process.opcache;
        subject->globals = jit->php->heap + (opcache->restarts - opcache->start);
        subject->size = jit->php->heap_top - subject->globals;
        subject->sound = xmemdup(subject->globals, subject->size);
    }
    target = jit->php;
    memcpy(subject->globals, subject->sound, subject->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct subject subjects[COUNT_OF(shapes)];
    if (size < 2)
        return 0;
    struct subject *subject = &subjects[data[0] % COUNT_OF(shapes)];
    prepare(subject, shapes[data[0] % COUNT_OF(shapes)]);
    const struct jit *jit = &subject->jit;
    size_t half = (size - 2) / sizeof(struct edit) / 2 * sizeof(struct edit);
    damage((uint64_t *)subject->globals, (entry(jit, EDITED_TRACES) - subject->globals) / 8,
           data + 2, half);
    damage((uint64_t *)jit->opcodes, (jit->php->heap_top - jit->opcodes) / 8, data + 2 + half,
           size - 2 - half);
    if (abs(line_at(jit, data[1] % EDITED_TRACES, 0)) > (int)LINE_MASK)
        abort();
    return 0;
}
