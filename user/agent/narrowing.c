#include "agent/narrowing.h"

#include "symbol/frames.h"
#include "symbol/markers.h"

static uint32_t without_markers(struct narrowing *narrowing, struct symbols *symbols,
                                uint32_t stack)
{
    if (narrowing->generation != symbols_generation(symbols)) {
        narrowing->generation = symbols_generation(symbols);
        ARRAY_FREE(narrowing->plain_stacks);
        ARRAY_PUSH(narrowing->plain_stacks, 0);
    }
    /* A caller's id is lower, so it has been done. */
    while (narrowing->plain_stacks.count <= stack) {
        struct symbol_stack node = *symbol_stack(symbols, narrowing->plain_stacks.count);
        const struct symbol_function *function = symbol_frame_function(symbols, node.frame);
        uint32_t plain = narrowing->plain_stacks.items[node.caller];
        if (function->kind != FUNCTION_MARKER ||
            !call_marker_parse(symbol_string(symbols, function->name), &(struct call_marker){0}))
            plain = symbol_intern_stack(symbols, plain, node.frame);
        ARRAY_PUSH(narrowing->plain_stacks, plain);
    }
    return narrowing->plain_stacks.items[stack];
}

bool narrow_sample(struct narrowing *narrowing, struct sample *sample)
{
    if ((narrowing->drops_waits && sample->state != THREAD_RUNNING) ||
        (narrowing->drops_calls && sample->is_call))
        return false;
    if (narrowing->drops_calls)
        sample->stack = without_markers(narrowing, sample->symbols, sample->stack);
    return true;
}

void narrow_info(const struct narrowing *narrowing, struct profile_info *info)
{
    if (narrowing->drops_waits)
        profile_set_time(info, MODE_CPU, info->period_ns);
    if (narrowing->drops_calls)
        info->calls = CALLS_NOT_ASKED;
}

void narrowing_free(struct narrowing *narrowing)
{
    ARRAY_FREE(narrowing->plain_stacks);
}
