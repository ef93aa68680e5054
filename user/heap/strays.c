/*
 * What no root leads to. As in PHP's cycle collector, a value with more references than the other
 * strays give it is held by something, and the rest is garbage.
 */
#include "heap/reader.h"

#include "base/alloc.h"

struct strays {
    struct reader *reader;
    struct adjacency next;
    bool *is_placed;
    uint32_t *references; /* from strays */
    ARRAY(uint32_t) waiting;
};

static void mark_placed(struct strays *strays, uint32_t first)
{
    strays->is_placed[first] = true;
    ARRAY_PUSH(strays->waiting, first);
    while (strays->waiting.count) {
        uint32_t node = strays->waiting.items[--strays->waiting.count];
        for (uint32_t i = strays->next.starts[node]; i < strays->next.starts[node + 1]; i++) {
            uint32_t next = strays->next.ends[i];
            if (!strays->is_placed[next])
                ARRAY_PUSH(strays->waiting, next);
            strays->is_placed[next] = true;
        }
    }
}

static void place(struct strays *strays, uint32_t node, uint32_t holder, uint32_t name)
{
    struct graph *graph = &strays->reader->graph;
    graph->nodes.items[node].found_by = NO_EDGE;
    graph_add_edge(graph, holder, node, name);
    mark_placed(strays, node);
}

static bool is_held(struct strays *strays, uint32_t id)
{
    const struct node *node = &strays->reader->graph.nodes.items[id];
    bool is_counted = node->kind == NODE_ARRAY || node->kind == NODE_OBJECT ||
                      node->kind == NODE_REFERENCE || node->kind == NODE_RESOURCE;
    if (strays->is_placed[id])
        return false;
    return !strays->references[id] ||
           (is_counted && u32_at(strays->reader, node->address) > strays->references[id]);
}

void keep_temporaries(struct reader *reader)
{
    const struct php_layout *layout = reader->layout;
    for (size_t i = 0; i < reader->temporaries.count; i++) {
        struct area area = reader->temporaries.items[i];
        for (uint64_t at = 0; at < area.size && may_step(reader); at += layout->zval_size)
            node_of_value(reader, word_at(reader, area.address + at),
                          byte_at(reader, area.address + at + layout->zval_type));
    }
    expand_all(reader);
}

static void place_under_temporaries(struct strays *strays)
{
    struct reader *reader = strays->reader;
    ARRAY_FOR_EACH (area, reader->temporaries) {
        for (uint64_t at = 0; at < area->size && strays->is_placed[area->owner] && may_step(reader);
             at += reader->layout->zval_size) {
            uint64_t address = word_at(reader, area->address + at);
            struct block block = block_at(&reader->blocks, address);
            uint32_t node = block.owner && *block.owner != FREE_BLOCK ? *block.owner : 0;
            if (node && reader->graph.nodes.items[node].address == address &&
                byte_at(reader, area->address + at + reader->layout->zval_type) ==
                    type_at(reader, address) &&
                is_held(strays, node))
                place(strays, node, area->owner, reader->names.temporaries);
        }
    }
}

static void add_value(void *reader, struct block block)
{
    guess_value(reader, block);
}

static void add_to_unexplained(void *context, struct block block)
{
    struct reader *reader = context;
    absorb(reader, reader->unexplained, block.address);
}

void place_strays(struct reader *reader)
{
    struct graph *graph = &reader->graph;
    blocks_visit_unowned(&reader->blocks, add_value, reader);
    expand_all(reader);
    guess_areas(reader, &reader->private_parts, reader->names.internal);
    blocks_visit_unowned(&reader->blocks, add_to_unexplained, reader);

    size_t count = graph->nodes.count;
    struct strays strays = {.reader = reader,
                            .next = graph_adjacency(graph, NULL),
                            .is_placed = xcalloc(count, sizeof(bool)),
                            .references = xcalloc(count, sizeof(uint32_t))};
    mark_placed(&strays, ROOT_NODE);
    ARRAY_FOR_EACH (edge, graph->edges)
        if (!strays.is_placed[edge->from])
            strays.references[edge->to]++;
    place_under_temporaries(&strays);
    for (uint32_t node = reader->first_stray; node < count; node++)
        if (!strays.references[node] && is_held(&strays, node))
            place(&strays, node, reader->unexplained, 0);
    for (uint32_t node = reader->first_stray; node < count; node++)
        if (is_held(&strays, node))
            place(&strays, node, reader->unexplained, 0);
    for (uint32_t node = reader->first_stray; node < count; node++)
        if (!strays.is_placed[node])
            place(&strays, node, reader->garbage, 0);
    adjacency_free(&strays.next);
    free(strays.is_placed);
    free(strays.references);
    ARRAY_FREE(strays.waiting);
}
