/* Strings, arrays and references, and the loop that expands every node. */
#include "heap/reader.h"

#define TYPE_MASK 0xf
#define TYPE_AT 4 /* in a value's header, after its count of references */
#define MAX_OUTSIDE_TABLE (16 << 20)
#define PROGRESS_NODES 65536
#define NODES_AHEAD 12
#define SLOTS_AHEAD 8

uint32_t type_at(struct reader *reader, uint64_t address)
{
    return byte_at(reader, address + TYPE_AT) & TYPE_MASK;
}

uint64_t count_within(struct reader *reader, uint64_t first, uint64_t count, uint64_t size)
{
    if (!count || !size)
        return 0;
    if (reader->blocks.runs && heap_region(reader->copy, first)) {
        struct block block = block_at(&reader->blocks, first);
        return block.owner ? MIN(count, (block.address + block.size - first) / size) : 0;
    }
    bool fits = count * size <= MAX_OUTSIDE_TABLE && heap_can_read(reader->copy, first) &&
                heap_can_read(reader->copy, first + count * size - 1);
    return fits ? count : 0;
}

struct table table_at(struct reader *reader, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    bool is_packed = u32_at(reader, address + layout->array_flags) & layout->array_packed;
    struct table table = {.first = word_at(reader, address + layout->array_data),
                          .count = u32_at(reader, address + layout->array_used),
                          .stride = is_packed ? layout->array_packed_stride : layout->bucket_size,
                          .has_keys = !is_packed};
    table.count = count_within(reader, table.first, table.count, table.stride);
    return table;
}

uint64_t entry_pointer(struct reader *reader, uint64_t entry)
{
    return byte_at(reader, entry + reader->layout->zval_type) ? word_at(reader, entry) : 0;
}

bool is_new(struct reader *reader, uint64_t address)
{
    uint32_t count = reader->seen.count;
    reader->steps_left -= 16; /* for the memory that it takes */
    return intern_record(&reader->seen, &address) == count;
}

static void give(struct reader *reader, uint32_t node, struct block block)
{
    *block.owner = node;
    reader->graph.nodes.items[node].words += block.size / 8;
}

struct block absorb(struct reader *reader, uint32_t node, uint64_t address)
{
    struct block block = block_at(&reader->blocks, address);
    if (!block.owner || *block.owner != NO_OWNER)
        return (struct block){0};
    give(reader, node, block);
    return block;
}

uint32_t add_child(struct reader *reader, uint32_t from, enum node_kind kind, uint64_t address,
                   uint32_t name)
{
    uint32_t node = graph_add_node(&reader->graph, kind, address, name);
    graph_add_edge(&reader->graph, from, node, 0);
    return node;
}

/* An array's entries lie after its index, in one block. */
static bool owns_entries(struct reader *reader, uint32_t node, struct table table)
{
    struct block block = block_at(&reader->blocks, table.first);
    absorb(reader, node, table.first);
    return block.owner && *block.owner == node;
}

static uint32_t node_at(struct reader *reader, uint64_t address, uint32_t type, enum node_kind kind)
{
    struct block block = block_at(&reader->blocks, address);
    if (!block.owner || *block.owner == FREE_BLOCK)
        return 0;
    if (*block.owner) {
        const struct node *known = &reader->graph.nodes.items[*block.owner];
        bool is_table = known->kind == NODE_VARIABLES || known->kind == NODE_PROPERTIES;
        return known->address == address &&
                       (known->kind == kind || (kind == NODE_ARRAY && is_table))
                   ? *block.owner
                   : 0;
    }
    if (type_at(reader, address) != type ||
        (kind == NODE_OBJECT ? !is_object(reader, address) : block.address != address))
        return 0;
    uint32_t node = graph_add_node(&reader->graph, kind, address, 0);
    give(reader, node, block);
    return node;
}

uint32_t node_of_value(struct reader *reader, uint64_t address, uint32_t type)
{
    const struct php_layout *layout = reader->layout;
    if (type == layout->is_string) {
        /* An interned string outlasts whatever refers to it. */
        bool may_be_owned = heap_region(reader->copy, address) &&
                            !(u32_at(reader, address + TYPE_AT) & layout->string_interned);
        return may_be_owned ? node_at(reader, address, type, NODE_LEAF) : 0;
    }
    if (type == layout->is_array)
        return node_at(reader, address, type, NODE_ARRAY);
    if (type == layout->is_object)
        return node_at(reader, address, type, NODE_OBJECT);
    if (type == layout->is_reference)
        return node_at(reader, address, type, NODE_REFERENCE);
    return type == layout->is_resource ? node_at(reader, address, type, NODE_RESOURCE) : 0;
}

void link_pointer(struct reader *reader, uint32_t from, uint32_t name, uint64_t address,
                  uint32_t type)
{
    uint32_t node = node_of_value(reader, address, type);
    if (node)
        graph_add_edge(&reader->graph, from, node, name);
}

void link_value(struct reader *reader, uint32_t from, uint32_t name, uint64_t zval)
{
    uint8_t type = byte_at(reader, zval + reader->layout->zval_type);
    if (type >= reader->layout->is_string)
        link_pointer(reader, from, name, word_at(reader, zval), type);
}

static uint64_t key_of(struct reader *reader, struct table table, uint64_t entry)
{
    return table.has_keys ? word_at(reader, entry + reader->layout->bucket_key) : 0;
}

static void link_entries(struct reader *reader, uint32_t from, uint64_t address, uint32_t name)
{
    const struct php_layout *layout = reader->layout;
    struct table table = table_at(reader, address);
    if (!table.count || !owns_entries(reader, from, table)) {
        if (u32_at(reader, address + layout->array_size)) /* it may have been emptied */
            absorb(reader, from, table.first);
        return;
    }
    FOR_EACH_ENTRY (entry, reader, table) {
        uint8_t type = byte_at(reader, entry + layout->zval_type);
        uint64_t key = type ? key_of(reader, table, entry) : 0;
        if (key)
            link_pointer(reader, from, reader->names.keys, key, layout->is_string);
        if (type > layout->is_reference && type != layout->is_indirect)
            guess_pointer(reader, from, 0, word_at(reader, entry)); /* a table of the engine's */
        else if (type >= layout->is_string)
            link_pointer(reader, from, name, word_at(reader, entry), type);
    }
}

void link_elements(struct reader *reader, uint32_t from, uint64_t address)
{
    link_entries(reader, from, address, reader->names.elements);
}

void link_variables(struct reader *reader, uint32_t from, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    struct table table = table_at(reader, address);
    if (!owns_entries(reader, from, table))
        return;
    FOR_EACH_ENTRY (entry, reader, table) {
        uint8_t type = byte_at(reader, entry + layout->zval_type);
        if (!type)
            continue;
        uint64_t zval = type == layout->is_indirect ? word_at(reader, entry) : entry;
        uint64_t key = key_of(reader, table, entry);
        link_pointer(reader, from, reader->names.keys, key, layout->is_string);
        uint32_t node =
            node_of_value(reader, word_at(reader, zval), byte_at(reader, zval + layout->zval_type));
        if (!node)
            continue;
        /* $GLOBALS[$key], $$name and extract() make variables whose names may be data. */
        bool is_named = type == layout->is_indirect || is_from_code(reader, key) ||
                        reader->graph.nodes.items[from].kind == NODE_VARIABLES;
        graph_add_edge(&reader->graph, from, node,
                       is_named ? name_of_string(reader, "$", key) : reader->names.unknown);
    }
}

uint64_t map_pointer(struct reader *reader, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    uint64_t pointer = word_at(reader, address);
    if (pointer & 1) {
        /* Later versions keep the base less 1. */
        uint64_t base = word_at(reader, reader->copy->place.compiler + layout->cg_map_ptr_base);
        return word_at(reader, (base + pointer) & ~UINT64_C(1));
    }
    return layout->build.version >= 80200 ? pointer : word_at(reader, pointer);
}

void link_function_variables(struct reader *reader, uint32_t from, uint64_t function)
{
    const struct php_layout *layout = reader->layout;
    if (byte_at(reader, function + layout->func_type) != layout->type_user)
        return;
    uint64_t table = layout->func_statics_ptr == ABSENT
                         ? word_at(reader, function + layout->func_statics)
                         : map_pointer(reader, function + layout->func_statics_ptr);
    size_t count = reader->graph.nodes.count;
    uint32_t node = node_at(reader, table, layout->is_array, NODE_VARIABLES);
    if (node != count)
        return; /* a method's heirs, and closures made from it, have the same table */
    reader->graph.nodes.items[node].name = name_of_function(reader, function);
    graph_add_edge(&reader->graph, from, node, 0);
}

static void expand(struct reader *reader, uint32_t id)
{
    struct node node = reader->graph.nodes.items[id];
    switch ((enum node_kind)node.kind) {
    case NODE_FRAME:
        expand_frame(reader, id, node.address);
        break;
    case NODE_VARIABLES:
        link_variables(reader, id, node.address);
        break;
    case NODE_PROPERTIES:
        link_entries(reader, id, node.address, 0);
        break;
    case NODE_ARRAY:
        link_elements(reader, id, node.address);
        break;
    case NODE_OBJECT:
        expand_object(reader, id, node.address);
        break;
    case NODE_REFERENCE:
        link_value(reader, id, 0, node.address + reader->layout->reference_val);
        break;
    case NODE_RESOURCE:
        ARRAY_PUSH(reader->private_parts,
                   (struct area){node.address + reader->layout->resource_ptr, 8, id});
        break;
    case NODE_RAW:
        guess_area(reader,
                   (struct area){node.address, block_at(&reader->blocks, node.address).size, id},
                   0);
        break;
    case NODE_GROUP:
    case NODE_LEAF:
        break;
    }
}

/* The owner's entry for what a slot of the object points to, if it is one and has that slot. */
static const uint32_t *owner_in_slot(struct reader *reader, const struct node *node, uint32_t slot)
{
    const struct php_layout *layout = reader->layout;
    uint64_t zval = node->address + layout->object_slots + (uint64_t)slot * layout->zval_size;
    const struct region *region = heap_region(reader->copy, zval);
    if (!region || zval - region->address + layout->zval_size > region->size)
        return NULL;
    const uint8_t *bytes = region->bytes + (zval - region->address);
    uint64_t address;
    memcpy(&address, bytes, sizeof(address));
    return bytes[layout->zval_type] == layout->is_object ? block_at(&reader->blocks, address).owner
                                                         : NULL;
}

/* Among objects that refer to each other, each reference would wait for memory twice. */
static void look_ahead(struct reader *reader)
{
    const struct node *nodes = reader->graph.nodes.items;
    if (reader->expanded + NODES_AHEAD >= reader->graph.nodes.count)
        return;
    const struct node *far = &nodes[reader->expanded + NODES_AHEAD];
    uint32_t slots = far->kind == NODE_OBJECT ? MIN(reader->last_class.slot_count, SLOTS_AHEAD) : 0;
    for (uint32_t i = 0; i < slots; i++) {
        const uint32_t *owner = owner_in_slot(reader, far, i);
        if (!owner)
            continue;
        __builtin_prefetch(owner);
        const uint32_t **earlier = &reader->owners_ahead[reader->looks++ % OWNERS_AHEAD];
        if (*earlier && **earlier != FREE_BLOCK)
            __builtin_prefetch(&nodes[**earlier]);
        *earlier = owner;
    }
}

void expand_all(struct reader *reader)
{
    while (reader->expanded < reader->graph.nodes.count) {
        if (reader->expanded % PROGRESS_NODES == 0)
            heap_progress(reader->copy, "following references", reader->expanded,
                          reader->blocks.count);
        look_ahead(reader);
        expand(reader, reader->expanded++);
    }
}
