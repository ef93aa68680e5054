/*
 * Compiled code and the private parts of extensions have too many forms to know. In them a word is
 * taken for a pointer if it leads to the start of a block that is in use and has no owner yet.
 */
#include "heap/reader.h"

#include "base/alloc.h"

/* A function points past the first of its arguments' descriptions, if it has a return type. */
#define MAX_SKIPPED 32
#define MAX_ARRAY_BLOCK 96

/* An array that is part of a larger struct points to its entries, which lie after their index. */
static bool is_table_of(struct reader *reader, uint64_t table, struct block block)
{
    const struct php_layout *layout = reader->layout;
    uint64_t index_size = UINT64_C(4) * -u32_at(reader, table + layout->array_mask);
    return index_size &&
           word_at(reader, table + layout->array_data) == block.address + index_size &&
           u32_at(reader, table + layout->array_used) <=
               u32_at(reader, table + layout->array_size) &&
           type_at(reader, table) == layout->is_array;
}

/* The type of the value that starts the block, or 0 if it does not look like one. */
static uint32_t type_of_block(struct reader *reader, struct block block)
{
    const struct php_layout *layout = reader->layout;
    uint32_t type = type_at(reader, block.address);
    /* The other half of a pointer would pass for a type. */
    if (heap_region(reader->copy, word_at(reader, block.address)) || !u32_at(reader, block.address))
        return 0;
    if (type == layout->is_string) {
        uint32_t info = u32_at(reader, block.address + layout->string_type_info);
        uint64_t length = word_at(reader, block.address + layout->string_len);
        return (info & layout->string_type_mask) == layout->string_type && length < block.size
                   ? type
                   : 0;
    }
    if (type == layout->is_array)
        return block.size > layout->array_size && block.size <= MAX_ARRAY_BLOCK &&
                       (int32_t)u32_at(reader, block.address + layout->array_mask) < 0 &&
                       u32_at(reader, block.address + layout->array_used) <=
                           u32_at(reader, block.address + layout->array_size)
                   ? type
                   : 0;
    /* These have no bits but their type and a few flags, which a pointer's upper half has. */
    bool is_plain = block.size <= UINT64_C(2) * layout->zval_size &&
                    u32_at(reader, block.address + layout->string_type_info) <= UINT8_MAX;
    return (type == layout->is_reference || type == layout->is_resource) && is_plain ? type : 0;
}

uint32_t guess_value(struct reader *reader, struct block block)
{
    return node_of_value(reader, block.address, type_of_block(reader, block));
}

void guesses_allow_objects(struct reader *reader)
{
    reader->counted_nodes = reader->graph.nodes.count - reader->first_stray;
    reader->references = xcalloc(reader->counted_nodes + 1, sizeof(uint32_t));
    ARRAY_FOR_EACH (edge, reader->graph.edges)
        if (edge->to >= reader->first_stray)
            reader->references[edge->to - reader->first_stray]++;
}

/* Without this check a stale pointer would bring garbage back to life. */
static bool take_spare_reference(struct reader *reader, uint32_t id, uint64_t address)
{
    const struct node *node = &reader->graph.nodes.items[id];
    uint32_t index = id - reader->first_stray;
    if (id < reader->first_stray || index >= reader->counted_nodes || node->kind != NODE_OBJECT ||
        node->address != address || reader->references[index] >= u32_at(reader, address))
        return false;
    reader->references[index]++;
    return true;
}

void guess_pointer(struct reader *reader, uint32_t from, uint32_t name, uint64_t address)
{
    struct block block = block_at(&reader->blocks, address);
    if (!block.owner || *block.owner == FREE_BLOCK || address % 8)
        return;
    uint32_t node = *block.owner;
    if (node) {
        if (take_spare_reference(reader, node, address))
            graph_add_edge(&reader->graph, from, node, name);
        return;
    }
    if (address - block.address > MAX_SKIPPED)
        return;
    node = address == block.address ? guess_value(reader, block) : 0;
    if (!node) {
        node = graph_add_node(&reader->graph, NODE_RAW, block.address, 0);
        absorb(reader, node, block.address);
    }
    graph_add_edge(&reader->graph, from, node, name);
}

void guess_area(struct reader *reader, struct area area, uint32_t name)
{
    for (uint64_t done = 0; done + 8 <= area.size && may_step(reader); done += 8) {
        uint64_t address = word_at(reader, area.address + done);
        struct block block = address ? block_at(&reader->blocks, address) : (struct block){0};
        uint64_t table = area.address + done - reader->layout->array_data;
        if (!block.owner)
            continue;
        if (*block.owner == NO_OWNER && is_table_of(reader, table, block)) {
            uint32_t node = graph_add_node(&reader->graph, NODE_ARRAY, table, 0);
            absorb(reader, node, address);
            graph_add_edge(&reader->graph, area.owner, node, name);
        } else {
            guess_pointer(reader, area.owner, name, address);
        }
    }
}

void guess_areas(struct reader *reader, area_list *areas, uint32_t name)
{
    for (size_t i = 0; i < areas->count; i++) {
        guess_area(reader, areas->items[i], name);
        expand_all(reader);
    }
    areas->count = 0;
}
