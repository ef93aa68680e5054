/* Against the definition: a node dominates those that the root cannot reach without it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "heap/dominators.h"

#define MOST_NODES 40
#define DEEP 1000000

static uint32_t below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static uint64_t reached_without(const struct graph *graph, uint32_t removed)
{
    uint64_t reached = removed != ROOT_NODE;
    for (uint64_t before = 0; before != reached;) {
        before = reached;
        ARRAY_FOR_EACH (edge, graph->edges)
            if (reached >> edge->from & 1 && edge->to != removed)
                reached |= UINT64_C(1) << edge->to;
    }
    return reached;
}

static void random_graphs(void **state)
{
    (void)state;
    for (int round = 0; round < 3000; round++) {
        struct graph graph = {0};
        uint32_t count = 1 + below(MOST_NODES), reach = 1 + below(count);
        for (uint32_t node = 0; node < count; node++)
            graph_add_node(&graph, NODE_RAW, 0, 0);
        for (uint32_t extra = below(2 * count); extra; extra--)
            graph_add_edge(&graph, below(count), below(count), 0);
        for (uint32_t node = 1; node < count; node++)
            graph_add_edge(&graph, node - 1 - below(MIN(node, reach)), node, 0);
        struct dominators tree = dominators_find(&graph);
        for (uint32_t one = 0; one < count; one++) {
            uint64_t reached = reached_without(&graph, one);
            for (uint32_t other = 0; other < count; other++)
                assert_int_equal(dominates(&tree, one, other), !(reached >> other & 1));
            assert_int_equal(tree.order[tree.place[one]], one);
            assert_true(dominates(&tree, tree.parent[one], one));
        }
        dominators_free(&tree);
        graph_free(&graph);
    }
}

/* A list that is held at both ends takes some algorithms quadratic time, or all of the stack. */
static void long_list_held_at_both_ends(void **state)
{
    (void)state;
    struct graph graph = {0};
    graph_add_node(&graph, NODE_GROUP, 0, 0);
    for (uint32_t node = 1; node <= DEEP; node++) {
        graph_add_edge(&graph, node - 1, graph_add_node(&graph, NODE_RAW, 0, 0), 0);
        graph_add_edge(&graph, node, node - 1, 0);
    }
    graph_add_edge(&graph, ROOT_NODE, DEEP, 0);
    struct dominators tree = dominators_find(&graph);
    for (uint32_t node = 1; node <= DEEP; node++)
        assert_int_equal(tree.parent[node], ROOT_NODE);
    dominators_free(&tree);
    graph_free(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs),
        cmocka_unit_test(long_list_held_at_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
