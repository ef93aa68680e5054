#include "symbol/stacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "symbol/frames.h"

#define MEMO_BITS 13
#define LANES 64

/* Most frames have been seen on the same callers before; this spares them three look-ups. */
struct memo {
    struct frame frame;
    uint32_t caller, stack;
};

/* The last stack of a CPU, whose root end its next mostly shares. */
struct lane {
    size_t deepest;
    struct memo by_depth[MAX_FRAMES];
};

struct stacks {
    struct names *names;
    size_t max_depth;
    bool lines;
    uint64_t ids;         /* which symbols and names the memos are about */
    uint32_t outside_php; /* a stack, once it is needed */
    struct lane lanes[LANES];
    struct memo memos[1 << MEMO_BITS];
};

/* A stack as it grows from the root. */
struct building {
    struct stacks *stacks;
    struct symbols *symbols;
    struct lane *lane;
    const char *const *markers;
    uint32_t stack;
    unsigned flaws;
    size_t depth;
};

struct stacks *stacks_new(struct names *names, size_t max_depth, bool lines)
{
    struct stacks *stacks = xcalloc(1, sizeof(*stacks));
    stacks->names = names;
    stacks->max_depth = max_depth;
    stacks->lines = lines;
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    free(stacks);
}

static void drop_stale_memos(struct stacks *stacks, const struct symbols *symbols)
{
    uint64_t ids = (uint64_t)symbols_generation(symbols) << 32 | names_retirements(stacks->names);
    if (stacks->ids == ids)
        return;
    stacks->ids = ids;
    /* What was never used stays out of memory. */
    for (struct lane *lane = stacks->lanes; lane < stacks->lanes + LANES; lane++)
        memset(lane->by_depth, 0, lane->deepest * sizeof(struct memo));
    memset(stacks->memos, 0, sizeof(stacks->memos));
    stacks->outside_php = 0;
}

uint32_t stack_push_marker(struct symbols *symbols, uint32_t stack, const char *name)
{
    return symbol_intern_stack(symbols, stack,
                               symbol_intern_named_frame(symbols, name, FUNCTION_MARKER));
}

static void push_marker(struct building *building, const char *name, unsigned flaw)
{
    building->stack = stack_push_marker(building->symbols, building->stack, name);
    building->flaws |= flaw;
}

static bool recalls(const struct memo *memo, uint32_t caller, struct frame frame)
{
    return memo->caller == caller && memo->frame.function == frame.function &&
           memo->frame.line == frame.line && memo->stack;
}

/* NULL if the frame has no name. */
static const struct memo *look_up(const struct building *building, struct frame frame)
{
    uint64_t key = ((uint64_t)building->stack << 32 | frame.function) ^ (uint64_t)frame.line << 20;
    struct memo *memo = &building->stacks->memos[key * 0x9e3779b97f4a7c15 >> (64 - MEMO_BITS)];
    if (recalls(memo, building->stack, frame))
        return memo;
    uint32_t function = names_function(building->stacks->names, building->symbols, frame.function);
    if (!function)
        return NULL;
    uint32_t id = symbol_intern_frame(
        building->symbols, (struct symbol_frame){.function = function, .line = frame.line});
    *memo = (struct memo){frame, building->stack,
                          symbol_intern_stack(building->symbols, building->stack, id)};
    return memo;
}

static inline void push_frame(struct building *building, struct frame frame)
{
    uint32_t call = building->markers ? frame.line >> CALL_SHIFT_IN_LINE : 0;
    frame.line -= call << CALL_SHIFT_IN_LINE;
    struct memo *last = &building->lane->by_depth[building->depth++];
    const struct memo *memo =
        recalls(last, building->stack, frame) ? last : look_up(building, frame);
    if (memo) {
        *last = *memo;
        building->stack = memo->stack;
    } else if (frame.function == ID_UNREADABLE) {
        push_marker(building, "[unreadable frame]", FLAW_UNREADABLE);
    } else {
        push_marker(building, "[invalid frame]", FLAW_INVALID);
    }
    if (call && building->markers[call])
        push_marker(building, building->markers[call], 0);
}

static void push_root(struct building *building, enum sample_root root)
{
    if (root == ROOT_TOO_DEEP)
        push_marker(building, "[root not reached]", FLAW_TOO_DEEP);
    else if (root == ROOT_UNREADABLE)
        push_marker(building, "[unreadable callers]", FLAW_UNREADABLE);
    else if (root == ROOT_SWITCHING)
        push_marker(building, "[switching]", FLAW_SWITCHING);
    else if (root != ROOT_REACHED)
        push_marker(building, "[invalid callers]", FLAW_INVALID);
}

/* Pushes, from the root, the callers that the lane has too. Returns how many frames are left. */
static size_t push_unchanged(struct building *building, const struct frame *frames, size_t count)
{
    const struct memo *first = &building->lane->by_depth[building->depth], *last = first;
    uint32_t stack = building->stack;
    for (; count > 1 && recalls(last, stack, frames[count - 1]); count--)
        stack = last++->stack;
    building->stack = stack;
    building->depth += last - first;
    return count;
}

/* Pushes all but the leaf, frames[0]. Past the cap, both ends stay. */
static void push_callers(struct building *building, const struct frame *frames, size_t count)
{
    size_t depth = building->stacks->max_depth;
    if (count > depth) {
        size_t omitted = count - depth;
        for (size_t i = 0; i < depth / 2; i++)
            push_frame(building, frames[--count]);
        char name[48];
        snprintf(name, sizeof(name), "[%zu frames omitted]", omitted);
        push_marker(building, name, 0);
        count -= omitted;
    }
    count = push_unchanged(building, frames, count);
    while (count > 1)
        push_frame(building, frames[--count]);
}

/* The collector also calls destructors, whose time is their own. */
static bool is_collecting(const struct stacks *stacks, const struct sample_record *sample)
{
    if (!(sample->header.flags & SAMPLE_GC) || (sample->header.flags & SAMPLE_CALL))
        return false;
    for (size_t i = 0; i < sample->header.frame_count; i++)
        if (names_is_destructor(stacks->names, sample->frames[i].function))
            return false;
    return true;
}

static void push_jit_markers(struct building *building, unsigned flags, uint32_t line)
{
    if (flags & SAMPLE_TRACE_START) {
        push_marker(building, TRACE_START_FRAME_NAME, 0);
    } else if (flags & SAMPLE_SIDE_TRACE) {
        char name[48];
        snprintf(name, sizeof(name), SIDE_TRACE_FRAME_START "%u]", line);
        push_marker(building, name, 0);
    }
    push_marker(building, JIT_FRAME_NAME, 0);
}

static void push_php_frames(struct building *building, const struct sample_record *sample,
                            bool has_jit_code)
{
    unsigned flags = sample->header.flags;
    bool stale =
        (flags & (SAMPLE_JIT | SAMPLE_STALE)) || ((flags & SAMPLE_MAYBE_JIT) && has_jit_code);
    /* A stale opline gives neither a line nor a frameless call. */
    size_t skipped = stale && (flags & SAMPLE_FRAMELESS) && sample->header.frame_count > 1;
    const struct frame *frames = sample->frames + skipped;
    push_callers(building, frames, sample->header.frame_count - skipped);

    bool is_inexact = stale && building->stacks->lines;
    bool is_marked =
        is_inexact && (flags & SAMPLE_JIT) && !(flags & (SAMPLE_GC | SAMPLE_COMPILING));
    bool drop_line = is_inexact && !(is_marked && (flags & SAMPLE_TRACE_START));
    uint32_t kept = !drop_line ? UINT32_MAX : building->markers ? ~LINE_MASK : 0;
    push_frame(building, (struct frame){frames[0].function, frames[0].line & kept});
    if (drop_line)
        building->flaws |= FLAW_INEXACT_LINE;
    if (is_marked)
        push_jit_markers(building, flags, frames[0].line & LINE_MASK);
}

uint32_t stacks_build(struct stacks *stacks, struct symbols *symbols,
                      const struct sample_record *sample, bool has_jit_code,
                      const char *const *markers, unsigned *flaws)
{
    drop_stale_memos(stacks, symbols);
    struct building building = {.stacks = stacks,
                                .symbols = symbols,
                                .markers = markers,
                                .lane = &stacks->lanes[sample->header.cpu % LANES]};
    push_root(&building, sample->header.root);
    if (sample->header.frame_count) {
        push_php_frames(&building, sample, has_jit_code);
        building.lane->deepest = MAX(building.lane->deepest, building.depth);
    } else if (!building.stack) {
        if (!stacks->outside_php)
            stacks->outside_php = stack_push_marker(symbols, 0, "[outside php code]");
        building.stack = stacks->outside_php;
    }
    if (sample->header.flags & (SAMPLE_BEFORE_SCRIPT | SAMPLE_AFTER_SCRIPT))
        push_marker(
            &building,
            sample->header.flags & SAMPLE_BEFORE_SCRIPT ? "[before script]" : "[after script]", 0);
    if ((sample->header.flags & SAMPLE_COMPILING) && !(sample->header.flags & SAMPLE_CALL))
        push_marker(&building, "[compile]", 0);
    if (is_collecting(stacks, sample))
        push_marker(&building, "[gc]", 0);
    *flaws = building.flaws;
    return building.stack;
}
