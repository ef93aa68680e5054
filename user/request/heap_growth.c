#include "request/heap_growth.h"

#include <string.h>

#include "symbol/stacks.h"

void heap_growth_free(struct heap_growth *growth)
{
    ARRAY_FREE(growth->runs);
    ARRAY_FREE(growth->rises);
    ARRAY_FREE(growth->toppers);
}

static void begin(struct heap_growth *growth, const struct heap_look *look)
{
    heap_growth_free(growth);
    *growth = (struct heap_growth){.last = growth->last,
                                   .has_begun = true,
                                   .size = look->size,
                                   .peak = look->peak,
                                   .highest = look->size,
                                   .charged = look->size,
                                   .forgotten = growth->forgotten};
}

static bool is_same_grower(const struct grower *one, const struct grower *other)
{
    return one->stack == other->stack && one->labels == other->labels &&
           one->weight == other->weight;
}

static void rise(struct heap_growth *growth, struct grower grower, uint64_t bytes)
{
    struct heap_rise added = {grower, growth->size, growth->size + bytes, growth->highest};
    growth->size = added.to;
    if (!bytes || !grower.weight)
        return;
    size_t count = growth->rises.count - growth->first_rise;
    struct heap_rise *top = count ? &growth->rises.items[growth->rises.count - 1] : NULL;
    /* Below the peak again, a rise is no part of one that raised it. */
    if (top && top->to == added.from && is_same_grower(&top->grower, &grower) &&
        MAX(top->highest, top->to) == added.highest)
        top->to = added.to;
    else if (count < MAX_RISES)
        ARRAY_PUSH(growth->rises, added);
    else
        growth->forgotten++;
}

static void serve(struct heap_growth *growth, struct heap_claim *claim, uint64_t size)
{
    uint64_t bytes = MIN(claim->left, size - growth->size);
    claim->left -= bytes;
    rise(growth, claim->grower, bytes);
}

/* The calls that both are in. A caller's id is lower than its callee's. */
static uint32_t shared_stack(struct symbols *symbols, uint32_t one, uint32_t other)
{
    uint32_t stacks[] = {one, other}, functions[] = {0, 0};
    while (stacks[0] != stacks[1]) {
        int deeper = stacks[1] > stacks[0];
        const struct symbol_stack *stack = symbol_stack(symbols, stacks[deeper]);
        functions[deeper] = symbol_frame(symbols, stack->frame)->function;
        stacks[deeper] = stack->caller;
    }
    if (!functions[0] || functions[0] != functions[1])
        return stacks[0];
    uint32_t lineless = symbol_intern_frame(symbols, (struct symbol_frame){.function = *functions});
    return symbol_intern_stack(symbols, stacks[0], lineless);
}

/* It took no new pages, so all that is known is that it came between two stacks. */
static struct grower unseen_grower(const struct heap_growth *growth, const struct heap_look *look,
                                   uint64_t bytes)
{
    const struct sample *last = &growth->last;
    if (!growth->is_last_near || !symbols_has_room(last->symbols, last->lineage))
        return (struct grower){0};
    uint32_t stack = look->wanted && bytes <= GROWTH_STRIDE ? last->stack : 0;
    if (look->sample)
        stack = shared_stack(last->symbols, last->stack, look->sample->stack);
    return (struct grower){stack_push_marker(last->symbols, stack, IN_PLACE_FRAME), last->labels,
                           1};
}

static void rise_to(struct heap_growth *growth, const struct heap_look *look, uint64_t size)
{
    /* Less than that is small blocks: this one has been freed again. */
    if (size - growth->size >= HEAP_PAGE_BYTES / 2)
        serve(growth, &growth->block, size);
    while (growth->runs.count && growth->size < size) {
        struct heap_claim *run = &growth->runs.items[growth->runs.count - 1];
        serve(growth, run, size);
        growth->runs.count -= !run->left;
    }
    if (growth->size < size)
        rise(growth, unseen_grower(growth, look, size - growth->size), size - growth->size);
}

static void charge_rise(const struct heap_growth *growth, struct grower grower, uint64_t bytes,
                        growth_taker *take, void *context)
{
    struct sample sample = growth->last;
    sample.stack = grower.stack;
    sample.labels = grower.labels;
    sample.ns = (int64_t)((double)bytes * grower.weight + 0.5);
    take(context, &sample);
}

static void charge(struct heap_growth *growth, uint64_t bytes, growth_taker *take, void *context)
{
    growth->charged += bytes;
    growth->toppers.count = 0;
    for (; growth->first_rise < growth->rises.count; growth->first_rise++) {
        struct heap_rise *oldest = &growth->rises.items[growth->first_rise];
        if (oldest->from >= growth->charged)
            break;
        uint64_t to = MIN(oldest->to, growth->charged);
        charge_rise(growth, oldest->grower, to - oldest->from, take, context);
        oldest->from = to;
        if (to < oldest->to)
            break;
    }
    size_t left = growth->rises.count - growth->first_rise;
    if (growth->first_rise > left) {
        memmove(growth->rises.items, growth->rises.items + growth->first_rise,
                left * sizeof(struct heap_rise));
        growth->rises.count = left;
        growth->first_rise = 0;
    }
}

/* Notes the part of a rise above `size` that raised the peak. */
static void add_topper(struct heap_growth *growth, const struct heap_rise *rise, uint64_t size)
{
    uint64_t from = MAX(MAX(rise->from, rise->highest), size);
    size_t count = growth->toppers.count;
    if (from >= rise->to)
        return;
    if (count && is_same_grower(&growth->toppers.items[count - 1].grower, &rise->grower))
        growth->toppers.items[count - 1].left += rise->to - from;
    else
        ARRAY_PUSH(growth->toppers, (struct heap_claim){rise->grower, rise->to - from});
}

/* No probe sees what is freed. Mostly it is what came last. */
static void fall_to(struct heap_growth *growth, uint64_t size)
{
    growth->size = size;
    growth->charged = MIN(growth->charged, size);
    for (; growth->rises.count > growth->first_rise; growth->rises.count--) {
        struct heap_rise *top = &growth->rises.items[growth->rises.count - 1];
        add_topper(growth, top, size);
        top->to = MIN(top->to, size);
        if (top->from < size)
            break;
    }
}

void heap_growth_end(struct heap_growth *growth, growth_taker *take, void *context)
{
    for (; growth->first_rise < growth->rises.count; growth->first_rise++)
        add_topper(growth, &growth->rises.items[growth->first_rise], 0);
    ARRAY_FOR_EACH (topper, growth->toppers)
        charge_rise(growth, topper->grower, topper->left, take, context);
    growth->toppers.count = 0;
    growth->charged = growth->size;
}

static void open_run(struct heap_growth *growth, struct heap_claim run)
{
    if (growth->runs.count == MAX_OPEN_RUNS)
        memmove(growth->runs.items, growth->runs.items + 1, --growth->runs.count * sizeof(run));
    ARRAY_PUSH(growth->runs, run);
}

void heap_growth_look(struct heap_growth *growth, const struct heap_look *look, growth_taker *take,
                      void *context)
{
    /* PHP resets its peak for each request. By itself it goes back by a small block at most. */
    if (!growth->has_begun || look->peak + HEAP_PAGE_BYTES < growth->peak)
        begin(growth, look);
    struct heap_claim claim = {.left = look->wanted};
    if (look->sample && look->wanted)
        claim.grower = (struct grower){look->sample->stack, look->sample->labels,
                                       (double)look->stands_for / (double)look->wanted};
    if (look->is_for_slots)
        open_run(growth, claim); /* the size has its first slot already */

    uint64_t reached = look->peak > growth->peak ? MAX(look->peak, look->size) : look->size;
    uint64_t block_left = growth->block.left;
    if (reached > growth->size)
        rise_to(growth, look, reached);
    if (look->sample)
        growth->last = *look->sample;
    if (look->stands_for)
        growth->is_last_near = look->sample;
    if (reached > growth->highest)
        charge(growth, reached - growth->highest, take, context);
    growth->highest = MAX(growth->highest, reached);
    fall_to(growth, look->size);
    growth->peak = look->peak;

    /* PHP lists a huge block in a small one, which may need pages first. */
    if (!(look->is_for_slots && growth->block_may_wait && growth->block.left == block_left))
        growth->block = look->is_for_slots ? (struct heap_claim){0} : claim;
    growth->block_may_wait = !look->is_for_slots && look->wanted >= CHUNK_BYTES;
}

static void move_grower(struct grower *grower, struct symbol_copier *copier)
{
    grower->stack = symbol_copy_stack(copier, grower->stack);
    grower->labels = symbol_copy_labels(copier, grower->labels);
}

void heap_growth_move(struct heap_growth *growth, struct symbols *into,
                      struct symbol_copier *copier)
{
    if (!growth->last.symbols)
        return;
    growth->last.symbols = into;
    growth->last.stack = symbol_copy_stack(copier, growth->last.stack);
    growth->last.labels = symbol_copy_labels(copier, growth->last.labels);
    move_grower(&growth->block.grower, copier);
    ARRAY_FOR_EACH (run, growth->runs)
        move_grower(&run->grower, copier);
    ARRAY_FOR_EACH (topper, growth->toppers)
        move_grower(&topper->grower, copier);
    for (size_t i = growth->first_rise; i < growth->rises.count; i++)
        move_grower(&growth->rises.items[i].grower, copier);
}
