#include "heap/graph.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define LEAST_HUGE_BYTES (2 << 20)

void *graph_new_table(size_t count, size_t size)
{
    char *table = xcalloc(count, size);
    size_t within = (uintptr_t)table % getpagesize();
    if (count * size >= LEAST_HUGE_BYTES)
        madvise(table - within, within + count * size, MADV_HUGEPAGE);
    return table;
}

uint32_t graph_add_node(struct graph *graph, enum node_kind kind, uint64_t address, uint32_t name)
{
    ARRAY_PUSH(graph->nodes,
               (struct node){.address = address, .kind = kind, .name = name, .found_by = NO_EDGE});
    return graph->nodes.count - 1;
}

void graph_add_edge(struct graph *graph, uint32_t from, uint32_t to, uint32_t name)
{
    if (graph->nodes.items[to].found_by == NO_EDGE)
        graph->nodes.items[to].found_by = graph->edges.count;
    ARRAY_PUSH(graph->edges, (struct edge){from, to, name});
}

void graph_free(struct graph *graph)
{
    ARRAY_FREE(graph->nodes);
    ARRAY_FREE(graph->edges);
}

struct adjacency graph_adjacency(const struct graph *graph, const uint32_t *numbers)
{
    size_t count = graph->nodes.count + 3;
    uint32_t *starts = graph_new_table(count, sizeof(uint32_t));
    uint32_t *ends = graph_new_table(graph->edges.count + 1, sizeof(uint32_t));
    ARRAY_FOR_EACH (edge, graph->edges)
        starts[(numbers ? numbers[edge->to] : edge->from) + 2]++;
    for (size_t i = 2; i < count; i++)
        starts[i] += starts[i - 1];
    ARRAY_FOR_EACH (edge, graph->edges)
        ends[starts[(numbers ? numbers[edge->to] : edge->from) + 1]++] =
            numbers ? numbers[edge->from] : edge->to;
    return (struct adjacency){starts, ends};
}

void adjacency_free(struct adjacency *adjacency)
{
    free(adjacency->starts);
    free(adjacency->ends);
}
