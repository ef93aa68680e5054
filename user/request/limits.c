#include "request/limits.h"

#include <string.h>

#include "base/alloc.h"
#include "symbol/copy.h"

static bool is_same_text(const char *one, const char *other)
{
    return one && other ? !strcmp(one, other) : one == other;
}

/* Without adding to the store of `limits`, which must stay small. */
static bool is_same_stack(const struct symbols *ours, uint32_t our, const struct symbols *theirs,
                          uint32_t their)
{
    while (our && their) {
        const struct symbol_stack *a = symbol_stack(ours, our), *b = symbol_stack(theirs, their);
        const struct symbol_frame *x = symbol_frame(ours, a->frame);
        const struct symbol_frame *y = symbol_frame(theirs, b->frame);
        const struct symbol_function *f = symbol_function(ours, x->function);
        const struct symbol_function *g = symbol_function(theirs, y->function);
        if (x->line != y->line ||
            strcmp(symbol_string(ours, f->name), symbol_string(theirs, g->name)) != 0 ||
            strcmp(symbol_string(ours, f->file), symbol_string(theirs, g->file)) != 0)
            return false;
        our = a->caller;
        their = b->caller;
    }
    return our == their;
}

void reached_limits_note(struct reached_limits *limits, const struct request *request,
                         const struct symbols *symbols)
{
    const struct request_record *record = &request->record;
    if (record->failure != FAILURE_MEMORY_LIMIT && record->failure != FAILURE_TIME_LIMIT)
        return;
    ARRAY_FOR_EACH (known, limits->stacks) {
        if (known->failure == record->failure && is_same_text(known->endpoint, request->endpoint) &&
            is_same_stack(limits->symbols, known->stack, symbols, record->last_stack)) {
            known->count++;
            return;
        }
    }
    if (limits->stacks.count == MAX_LIMIT_STACKS) {
        limits->unlisted++;
        return;
    }
    limits->symbols = limits->symbols ?: symbols_new();
    struct symbol_copier *copier = symbol_copier_new(limits->symbols, symbols);
    struct limit_stack added = {.failure = record->failure,
                                .endpoint = request->endpoint ? xstrdup(request->endpoint) : NULL,
                                .pid = request->pid,
                                .count = 1,
                                .stack = symbol_copy_stack(copier, record->last_stack)};
    ARRAY_PUSH(limits->stacks, added);
    symbol_copier_free(copier);
}

void reached_limits_free(struct reached_limits *limits)
{
    ARRAY_FOR_EACH (stack, limits->stacks)
        free(stack->endpoint);
    ARRAY_FREE(limits->stacks);
    if (limits->symbols)
        symbols_release(limits->symbols);
}
