/* Lengauer and Tarjan's algorithm, in its simple form. */
#include "heap/dominators.h"

#include "base/alloc.h"

/* Nodes go by the numbers of a depth-first search here, from 1; 0 is none. */
struct search {
    uint32_t count;
    uint32_t *number, *node; /* from a node to its number, and back */
    uint32_t *parent;        /* in the search; compress() makes it a further ancestor */
    uint32_t *semi, *best, *dominator;
    ARRAY(uint32_t) path;
};

static uint32_t *new_numbers(size_t count)
{
    return xcalloc(count + 1, sizeof(uint32_t));
}

static void number_nodes(struct search *search, const struct graph *graph)
{
    struct adjacency next = graph_adjacency(graph, false);
    uint32_t *followed = new_numbers(graph->nodes.count);
    search->number[ROOT_NODE] = search->count = 1;
    for (uint32_t at = 1; at;) {
        uint32_t node = search->node[at], edge = next.starts[node] + followed[at]++;
        if (edge == next.starts[node + 1]) {
            at = search->parent[at];
        } else if (!search->number[next.ends[edge]]) {
            search->parent[++search->count] = at;
            at = search->number[next.ends[edge]] = search->count;
            search->node[at] = next.ends[edge];
        }
    }
    free(followed);
    adjacency_free(&next);
}

/* Of `at` and its ancestors that are numbered above `done`, the one with the least semi. */
static uint32_t compress(struct search *search, uint32_t at, uint32_t done)
{
    uint32_t *parent = search->parent, *best = search->best;
    for (uint32_t step = at; parent[step] > done; step = parent[step])
        ARRAY_PUSH(search->path, step);
    while (search->path.count) {
        uint32_t step = search->path.items[--search->path.count], above = parent[step];
        if (search->semi[best[above]] < search->semi[best[step]])
            best[step] = best[above];
        parent[step] = parent[above];
    }
    return best[at];
}

static void find_dominators(struct search *search, const struct graph *graph)
{
    struct adjacency previous = graph_adjacency(graph, true);
    uint32_t *semi = search->semi = new_numbers(search->count);
    uint32_t *dominator = search->dominator = new_numbers(search->count);
    search->best = new_numbers(search->count);
    for (uint32_t at = 1; at <= search->count; at++)
        semi[at] = search->best[at] = at;
    /* Until its turn a node's `dominator` heads the list of those whose semi it is, then links. */
    for (uint32_t at = search->count; at; at--) {
        for (uint32_t waiting = dominator[at], next; waiting; waiting = next) {
            uint32_t least = compress(search, waiting, at);
            next = dominator[waiting];
            dominator[waiting] = semi[least] < semi[waiting] ? least : at;
        }
        if (at == 1)
            break;
        uint32_t node = search->node[at];
        for (uint32_t edge = previous.starts[node]; edge < previous.starts[node + 1]; edge++) {
            uint32_t from = search->number[previous.ends[edge]];
            uint32_t offered = from <= at ? from : semi[compress(search, from, at)];
            semi[at] = MIN(semi[at], offered);
        }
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
    struct search search = {
        .number = new_numbers(count), .node = new_numbers(count), .parent = new_numbers(count)};
    number_nodes(&search, graph);
    find_dominators(&search, graph);
    ARRAY_FREE(search.path);

    /* The search's arrays are used again. A dominator has a lower number than what it dominates. */
    struct dominators tree = {search.number, search.parent, search.semi, search.best};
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
