/* A node dominates another if every path from the root to that one leads through it. */
#pragma once

#include "heap/graph.h"

/* The tree of dominators. Each array is by node, but for `order`. */
struct dominators {
    uint32_t *parent; /* the nearest dominator; the root is its own */
    uint32_t *order;  /* the nodes, each followed by all that it dominates */
    uint32_t *place;  /* in `order` */
    uint32_t *count;  /* of the nodes that it dominates, itself included */
};

/* The root must lead to every node. Takes O(edges * log nodes), and no recursion. */
struct dominators dominators_find(const struct graph *graph);
void dominators_free(struct dominators *tree);

static inline bool dominates(const struct dominators *tree, uint32_t one, uint32_t other)
{
    return tree->place[other] - tree->place[one] < tree->count[one];
}
