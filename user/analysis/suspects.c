#include "analysis/suspects.h"

#include <math.h>
#include <string.h>

#include "analysis/caller.h"
#include "base/alloc.h"
#include "profile/slices.h"
#include "symbol/frames.h"

/* Fewer say too little of how a value varies. */
#define LEAST_BATCHES 8
/* Waits are measured, and batches show how they vary. This only keeps their noise above 0. */
#define SAMPLED_PART_OF_WAITS 0.01
/* "Most" of a change. */
#define MOST 0.6

struct node {
    uint32_t name, depth;
    uint32_t php;         /* the longest part of the stack that ends in a PHP frame, or 0 */
    uint32_t application; /* likewise, in the application's frame */
};

struct piece {
    uint32_t stack, batch;
    double value, sampled;
};

struct side {
    const struct symbols *symbols;
    struct node *nodes; /* by stack */
    ARRAY(struct piece) pieces;
};

struct suspect_store {
    struct intern_table names;
    ARRAY(const char *) texts; /* by name; they live as long as the profiles */
    struct side before, after;
};

static uint32_t caller_of(const struct side *side, uint32_t stack)
{
    return symbol_stack(side->symbols, stack)->caller;
}

static void name_stacks(struct suspect_store *store, struct side *side)
{
    uint32_t count = symbol_sizes(side->symbols).stacks;
    uint32_t *applications = application_stacks(side->symbols);
    side->nodes = xcalloc(count, sizeof(*side->nodes));
    for (uint32_t id = 1; id < count; id++) {
        const struct symbol_stack *stack = symbol_stack(side->symbols, id);
        const struct symbol_function *function = symbol_frame_function(side->symbols, stack->frame);
        const char *text =
            function->name ? symbol_string(side->symbols, function->name) : UNKNOWN_FRAME_NAME;
        const struct node *above = &side->nodes[stack->caller];
        side->nodes[id] = (struct node){.name = intern_blob(&store->names, text, strlen(text)),
                                        .depth = above->depth + 1,
                                        .php = function->kind == FUNCTION_PHP ? id : above->php,
                                        .application = applications[id]};
        if (store->texts.count < store->names.count)
            ARRAY_PUSH(store->texts, text);
    }
    free(applications);
}

/* Shares the slices that have any value out among batches. Returns false if they are too few. */
static bool choose_batches(const struct profile *profile, uint32_t batch_of_slice[MAX_SLICES],
                           struct amount *lengths)
{
    const struct slicing *slicing = &profile->info.slicing;
    /* The phases of a command are no noise. */
    if (!slicing->count || profile->info.whole_runs)
        return false;
    bool is_used[MAX_SLICES] = {0};
    PROFILE_FOR_EACH (entry, profile)
        is_used[slice_position(slicing, entry) % MAX_SLICES] = true;
    uint32_t used = 0, seen = 0;
    for (size_t i = 0; i < MAX_SLICES; i++)
        used += is_used[i];
    if (used < LEAST_BATCHES)
        return false;
    for (size_t i = 0; i < MAX_SLICES; i++) {
        if (is_used[i]) {
            batch_of_slice[i] = seen++ * MIN(used, MAX_BATCHES) / used;
            lengths->batches[batch_of_slice[i]]++;
        }
    }
    lengths->value = used;
    return true;
}

/* `batch_of_slice` is NULL if there are no batches. */
static void add_pieces(struct side *side, const struct profile *profile, unsigned states,
                       double scale, const uint32_t *batch_of_slice)
{
    PROFILE_FOR_EACH (entry, profile) {
        if (!entry->value || !(states >> entry->state & 1))
            continue;
        struct piece piece = {.stack = entry->stack, .value = (double)entry->value * scale};
        piece.sampled = piece.value;
        if (batch_of_slice) {
            piece.batch =
                batch_of_slice[slice_position(&profile->info.slicing, entry) % MAX_SLICES];
            piece.sampled *= entry->state == THREAD_RUNNING ? 1 : SAMPLED_PART_OF_WAITS;
        }
        ARRAY_PUSH(side->pieces, piece);
    }
}

static void add_piece(struct amounts *amounts, bool is_before, const struct piece *piece)
{
    struct amount *amount = is_before ? &amounts->before : &amounts->after;
    amount->value += piece->value;
    amount->sampled += piece->sampled;
    amount->batches[piece->batch] += piece->value;
}

static void add_to_suspect(struct suspect *suspect, bool is_before, const struct piece *piece,
                           double depth)
{
    add_piece(&suspect->amounts, is_before, piece);
    double both = suspect->amounts.before.value + suspect->amounts.after.value;
    suspect->depth += (depth - suspect->depth) * piece->value / both;
}

/* The frame whose own time the stack is. */
static uint32_t owner_of(const struct side *side, uint32_t stack)
{
    return side->nodes[stack].php ?: stack;
}

static void sum_side(struct suspects *suspects, const struct side *side, bool is_before)
{
    const struct piece **last_piece = xcalloc(suspects->store->names.count, sizeof(void *));
    ARRAY_FOR_EACH (piece, side->pieces) {
        add_piece(&suspects->all, is_before, piece);
        const struct node *owner = &side->nodes[owner_of(side, piece->stack)];
        if (owner->name)
            add_to_suspect(&suspects->items[SUSPECT_BY_ITSELF(owner->name)], is_before, piece,
                           owner->depth + 0.5);
        for (uint32_t at = piece->stack; at; at = caller_of(side, at)) {
            const struct node *node = &side->nodes[at];
            if (node->name && last_piece[node->name] != piece)
                add_to_suspect(&suspects->items[SUSPECT_WITH_CALLEES(node->name)], is_before, piece,
                               node->depth);
            last_piece[node->name] = piece;
        }
    }
    free((void *)last_piece);
}

static void sum(struct suspects *suspects)
{
    free(suspects->items);
    suspects->items = xcalloc(suspects->count, sizeof(*suspects->items));
    suspects->all = (struct amounts){0};
    sum_side(suspects, &suspects->store->before, true);
    sum_side(suspects, &suspects->store->after, false);
}

struct suspects suspects_new(const struct comparison *comparison, unsigned states)
{
    struct suspect_store *store = xcalloc(1, sizeof(*store));
    struct suspects suspects = {.store = store};
    store->names = intern_table_of_blobs();
    ARRAY_PUSH(store->texts, UNKNOWN_FRAME_NAME);
    store->before.symbols = comparison->before->symbols;
    store->after.symbols = comparison->after->symbols;
    name_stacks(store, &store->before);
    name_stacks(store, &store->after);
    uint32_t old[MAX_SLICES], new[MAX_SLICES];
    bool is_steady = choose_batches(comparison->before, old, &suspects.lengths.before) &&
                     choose_batches(comparison->after, new, &suspects.lengths.after);
    if (!is_steady)
        suspects.lengths = (struct amounts){0};
    add_pieces(&store->before, comparison->before, states, comparison->scale,
               is_steady ? old : NULL);
    add_pieces(&store->after, comparison->after, states, 1, is_steady ? new : NULL);
    suspects.count = SUSPECT_WITH_CALLEES(store->names.count);
    sum(&suspects);
    return suspects;
}

void suspects_free(struct suspects *suspects)
{
    struct suspect_store *store = suspects->store;
    free(store->before.nodes);
    free(store->after.nodes);
    ARRAY_FREE(store->before.pieces);
    ARRAY_FREE(store->after.pieces);
    ARRAY_FREE(store->texts);
    intern_table_free(&store->names);
    free(store);
    free(suspects->items);
}

/* The outermost part of the stack that ends in the suspect, or 0. */
static uint32_t find_suspect(const struct side *side, uint32_t stack, uint32_t id)
{
    uint32_t name = id / 2, found = 0;
    if (id == SUSPECT_BY_ITSELF(name))
        return side->nodes[owner_of(side, stack)].name == name ? owner_of(side, stack) : 0;
    for (; stack; stack = caller_of(side, stack))
        if (side->nodes[stack].name == name)
            found = stack;
    return found;
}

/* A suspect's change, by the names around it. */
struct blame {
    double all, as_php;
    double *by_leaf, *by_caller, *by_application;
    struct values *of_application;
    bool *is_root;
};

static void take_from_side(struct side *side, uint32_t id, bool is_before, double ratio,
                           struct blame *blame)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (piece, side->pieces) {
        uint32_t at = find_suspect(side, piece->stack, id);
        if (!at) {
            side->pieces.items[kept++] = *piece;
            continue;
        }
        double change = piece->value * (is_before ? -ratio : 1);
        const struct node *above = &side->nodes[caller_of(side, at)];
        bool is_php = side->nodes[at].php == at;
        /* That of a call's marker passes over the called function. */
        const struct node *application =
            &side->nodes[is_php ? above->application : side->nodes[at].application];
        blame->all += change;
        blame->as_php += is_php ? change : 0;
        blame->by_leaf[side->nodes[piece->stack].name] += change;
        blame->by_caller[side->nodes[above->php].name] += change;
        blame->by_application[application->name] += change;
        struct values *values = &blame->of_application[application->name];
        *(is_before ? &values->before : &values->after) += piece->value;
        blame->is_root[application->name] |= application->depth == 1;
    }
    side->pieces.count = kept;
}

/* The name that has most of the change, or 0. */
static uint32_t find_most(const double *changes, uint32_t count, double all)
{
    uint32_t most = 0;
    for (uint32_t name = 1; name < count; name++)
        if (changes[name] / all >= (most ? changes[most] / all : MOST))
            most = name;
    return most;
}

struct culprit suspects_take(struct suspects *suspects, uint32_t id, double ratio)
{
    struct suspect_store *store = suspects->store;
    uint32_t count = store->names.count, name = id / 2;
    struct blame blame = {.by_leaf = xcalloc(count, sizeof(double)),
                          .by_caller = xcalloc(count, sizeof(double)),
                          .by_application = xcalloc(count, sizeof(double)),
                          .of_application = xcalloc(count, sizeof(struct values)),
                          .is_root = xcalloc(count, sizeof(bool))};
    const struct amounts *amounts = &suspects->items[id].amounts;
    struct values values = {amounts->before.value, amounts->after.value};
    take_from_side(&store->before, id, true, ratio, &blame);
    take_from_side(&store->after, id, false, ratio, &blame);
    sum(suspects);

    uint32_t leaf = find_most(blame.by_leaf, count, blame.all);
    uint32_t application = find_most(blame.by_application, count, blame.all);
    uint32_t caller = find_most(blame.by_caller, count, blame.all);
    bool is_by_itself = id == SUSPECT_BY_ITSELF(name);
    bool has_callees = suspects->items[SUSPECT_WITH_CALLEES(name)].depth > 0;
    struct culprit culprit = {
        .name = store->texts.items[name],
        .values = values,
        .inside = leaf && leaf != name ? store->texts.items[leaf] : NULL,
        .around = SUSPECT_WITH_CALLEES(is_by_itself && has_callees ? name : caller)};
    /* Nobody can change an internal function, but they can change what calls it. */
    if (application && blame.as_php / blame.all < 0.5) {
        culprit.inside = culprit.inside ?: culprit.name;
        culprit.name = store->texts.items[application];
        culprit.values = blame.of_application[application];
    } else if (application && application != name && !blame.is_root[application]) {
        culprit.caller = store->texts.items[application];
    }
    free(blame.by_leaf);
    free(blame.by_caller);
    free(blame.by_application);
    free(blame.of_application);
    free(blame.is_root);
    return culprit;
}

static void amount_add(struct amount *sum, const struct amount *added, double times)
{
    /* Rounding must not leave less than nothing. */
    sum->value = fmax(sum->value + times * added->value, 0);
    sum->sampled = fmax(sum->sampled + times * added->sampled, 0);
    for (size_t i = 0; i < MAX_BATCHES; i++)
        sum->batches[i] += times * added->batches[i];
}

void amounts_add(struct amounts *sum, const struct amounts *added, double times)
{
    amount_add(&sum->before, &added->before, times);
    amount_add(&sum->after, &added->after, times);
}
