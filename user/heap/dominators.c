/* Lengauer and Tarjan's algorithm, in its simple form. */
#include "heap/dominators.h"

#include "base/alloc.h"

#define EDGES_AHEAD 48

/* What compress() reads of a node lies together: in a tangled heap each step misses the cache. */
struct link {
    uint32_t parent;      /* in the search; compress() makes it a further ancestor */
    uint32_t best, least; /* on the way there, the node with the least semi, and that semi */
};

/* Nodes go by the numbers of a depth-first search here, from 1; 0 is none. */
struct search {
    uint32_t count;
    uint32_t *number, *node; /* from a node to its number, and back */
    struct link *links;
    uint32_t *semi, *dominator;
    ARRAY(uint32_t) path;
};

static uint32_t *new_numbers(size_t count)
{
    return graph_new_table(count + 1, sizeof(uint32_t));
}

static void number_nodes(struct search *search, const struct graph *graph)
{
    struct adjacency next = graph_adjacency(graph, NULL);
    uint32_t *next_edge = new_numbers(graph->nodes.count);
    search->number[ROOT_NODE] = search->count = 1;
    for (uint32_t at = 1; at;) {
        uint32_t edge = next_edge[at]++;
        if (edge == next.starts[search->node[at] + 1]) {
            at = search->links[at].parent;
            continue;
        }
        uint32_t node = next.ends[edge];
        __builtin_prefetch(&next.starts[node]);
        if (!search->number[node]) {
            search->links[++search->count].parent = at;
            at = search->number[node] = search->count;
            search->node[at] = node;
            next_edge[at] = next.starts[node];
        }
    }
    free(next_edge);
    adjacency_free(&next);
}

/* Sums up the way from `at` through its ancestors that are numbered above `done`. */
static const struct link *compress(struct search *search, uint32_t at, uint32_t done)
{
    struct link *links = search->links;
    for (uint32_t step = at; links[step].parent > done; step = links[step].parent)
        ARRAY_PUSH(search->path, step);
    while (search->path.count) {
        struct link *step = &links[search->path.items[--search->path.count]];
        const struct link *above = &links[step->parent];
        if (above->least < step->least)
            *step = *above;
        step->parent = above->parent;
    }
    return &links[at];
}

/* Asks early for what compress() will need for the edges before this one. */
LOOK_AHEAD void look_ahead(const struct search *search, const uint32_t *ends, uint32_t edge)
{
    if (edge < EDGES_AHEAD)
        return;
    const struct link *links = search->links;
    __builtin_prefetch(&links[ends[edge - EDGES_AHEAD]]);
    __builtin_prefetch(&links[links[ends[edge - EDGES_AHEAD * 2 / 3]].parent]);
    __builtin_prefetch(&links[links[links[ends[edge - EDGES_AHEAD / 3]].parent].parent]);
}

static void find_dominators(struct search *search, const struct graph *graph)
{
    struct adjacency previous = graph_adjacency(graph, search->number);
    uint32_t *semi = search->semi = new_numbers(graph->nodes.count);
    uint32_t *dominator = search->dominator = new_numbers(graph->nodes.count);
    /* Until its turn a node's `dominator` heads the list of those whose semi it is, then links. */
    for (uint32_t at = search->count; at; at--) {
        for (uint32_t waiting = dominator[at], next; waiting; waiting = next) {
            const struct link *way = compress(search, waiting, at);
            next = dominator[waiting];
            dominator[waiting] = way->least < at ? way->best : at;
        }
        if (at == 1)
            break;
        semi[at] = at;
        for (uint32_t edge = previous.starts[at + 1]; edge-- > previous.starts[at];) {
            look_ahead(search, previous.ends, edge);
            uint32_t from = previous.ends[edge];
            uint32_t offered = from <= at ? from : compress(search, from, at)->least;
            semi[at] = MIN(semi[at], offered);
        }
        search->links[at].best = at;
        search->links[at].least = semi[at];
        dominator[at] = dominator[semi[at]];
        dominator[semi[at]] = at;
    }
    dominator[1] = 1;
    for (uint32_t at = 2; at <= search->count; at++)
        if (dominator[at] != semi[at])
            dominator[at] = dominator[dominator[at]];
    adjacency_free(&previous);
}

struct dominators dominators_find(const struct graph *graph)
{
    size_t count = graph->nodes.count;
    struct search search = {.number = new_numbers(count),
                            .node = new_numbers(count),
                            .links = graph_new_table(count + 1, sizeof(struct link))};
    number_nodes(&search, graph);
    find_dominators(&search, graph);
    ARRAY_FREE(search.path);
    free(search.links);

    /* The search's arrays are used again. A dominator has a lower number than what it dominates. */
    struct dominators tree = {search.number, search.semi, new_numbers(count), new_numbers(count)};
    for (uint32_t at = 1; at <= count; at++) {
        tree.parent[search.node[at]] = search.node[search.dominator[at]];
        tree.count[search.node[at]] = 1;
    }
    for (uint32_t at = count; at > 1; at--)
        tree.count[tree.parent[search.node[at]]] += tree.count[search.node[at]];
    uint32_t *next_place = search.dominator;
    tree.place[ROOT_NODE] = tree.order[0] = 0;
    next_place[ROOT_NODE] = 1;
    for (uint32_t at = 2; at <= count; at++) {
        uint32_t node = search.node[at], place = next_place[tree.parent[node]];
        next_place[tree.parent[node]] += tree.count[node];
        next_place[node] = place + 1;
        tree.place[node] = place;
        tree.order[place] = node;
    }
    free(search.node);
    free(search.dominator);
    return tree;
}

void dominators_free(struct dominators *tree)
{
    free(tree->parent);
    free(tree->order);
    free(tree->place);
    free(tree->count);
}
