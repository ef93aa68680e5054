#include "heap/holdings.h"

#include "base/alloc.h"
#include "heap/paths.h"

/* A true heap takes under one step for each word; code outside it takes the rest. */
#define STEPS_PER_WORD 4
#define STEPS_OUTSIDE 20000000
#define MOST_STEPS (UINT64_C(1) << 31) /* so that edges have numbers of 32 bits */
#define STEPS_TO_TOUCH 100000

static int most_retained_first(const void *a, const void *b)
{
    const struct class_sum *one = a, *other = b;
    return ORDER(other->retained_bytes, one->retained_bytes) ?: ORDER(one->name, other->name);
}

static void add_up(const struct reader *reader, const struct dominators *tree,
                   struct holdings *holdings)
{
    const struct graph *graph = &reader->graph;
    /* By place in the tree's order, the size of all nodes before it. */
    uint32_t *words_before = xcalloc(graph->nodes.count + 1, sizeof(uint32_t));
    for (size_t i = 0; i < graph->nodes.count; i++)
        words_before[i + 1] = words_before[i] + graph->nodes.items[tree->order[i]].words;
#define RETAINED(id)                                                                               \
    (UINT64_C(8) *                                                                                 \
     (words_before[tree->place[id] + tree->count[id]] - words_before[tree->place[id]]))

    size_t names = symbol_sizes(reader->symbols).frames;
    struct class_sum *sums = xcalloc(names, sizeof(*sums));
    uint32_t *counted_up_to = xcalloc(names, sizeof(uint32_t));
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        uint32_t id = tree->order[i];
        const struct node *node = &graph->nodes.items[id];
        if (node->kind != NODE_OBJECT)
            continue;
        struct class_sum *sum = &sums[node->name];
        sum->name = node->name;
        sum->count++;
        sum->own_bytes += node->words * UINT64_C(8);
        holdings->garbage_objects += dominates(tree, reader->garbage, id);
        if (i >= counted_up_to[node->name]) {
            sum->retained_bytes += RETAINED(id);
            counted_up_to[node->name] = i + tree->count[id];
        }
    }
    for (size_t i = 0; i < names; i++)
        if (sums[i].count)
            ARRAY_PUSH(holdings->classes, sums[i]);
    ARRAY_SORT(holdings->classes, most_retained_first);
    holdings->garbage_bytes = RETAINED(reader->garbage);
    holdings->unexplained_bytes = RETAINED(reader->unexplained);
    free(words_before);
    free(sums);
    free(counted_up_to);
}

static int read_graph(struct reader *reader, struct error *error)
{
    int status = blocks_index(&reader->blocks, reader->copy, error);
    if (status < 0)
        return status;
    reader->steps_left =
        (int64_t)MIN(reader->copy->size / 8 * STEPS_PER_WORD + STEPS_OUTSIDE, MOST_STEPS);
    reader->classes = intern_table_of_records(sizeof(struct heap_class), sizeof(uint64_t));
    reader->seen = intern_table_of_records(sizeof(uint64_t), sizeof(uint64_t));
    /* Few nodes have no block, and pages that are never touched cost nothing. */
    struct graph *graph = &reader->graph;
    graph->nodes.capacity = reader->blocks.count;
    graph->nodes.items = graph_new_table(graph->nodes.capacity, sizeof(struct node));
    names_prepare(reader);
    read_roots(reader);
    blocks_free(&reader->blocks);
    intern_table_free(&reader->classes);
    intern_table_free(&reader->seen);
    free(reader->references);
    ARRAY_FREE(reader->slot_names);
    ARRAY_FREE(reader->code);
    ARRAY_FREE(reader->private_parts);
    ARRAY_FREE(reader->temporaries);
    return 0;
}

void holdings_touch_names(struct heap_copy *copy)
{
    struct reader reader = {
        .copy = copy, .layout = copy->place.layout, .steps_left = STEPS_TO_TOUCH};
    names_touch(&reader);
}

int holdings_find(struct heap_copy *copy, struct symbols *symbols, uint32_t labels,
                  struct holdings *holdings, struct error *error)
{
    struct reader reader = {.copy = copy, .layout = copy->place.layout, .symbols = symbols};
    int status = read_graph(&reader, error);
    if (status < 0)
        return status;
    *holdings = (struct holdings){.profile = profile_new_in(symbols),
                                  .references = reader.graph.edges.count,
                                  .is_cut_short = reader.steps_left < 0};
    profile_set_column(&holdings->profile->info, RETAINED_COLUMN);
    heap_progress(copy, "finding owners", 0, 0);
    struct dominators tree = dominators_find(&reader.graph);
    add_up(&reader, &tree, holdings);
    paths_add_to_profile(&reader, &tree, labels, holdings->profile);
    dominators_free(&tree);
    graph_free(&reader.graph);
    buffer_free(&reader.text);
    return 0;
}

void holdings_free(struct holdings *holdings)
{
    profile_free(holdings->profile);
    ARRAY_FREE(holdings->classes);
    *holdings = (struct holdings){0};
}
