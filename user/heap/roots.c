/* Where ownership starts, from the surest roots to the least sure. */
#include "heap/reader.h"

#define MAX_FRAMES_READ 10000000
#define MUTABLE_CONSTANTS_AT 8 /* in zend_class_mutable_data */

/* Zend/zend_arena.h */
struct arena {
    uint64_t top, end, previous;
};

struct groups {
    uint32_t statics, constants;
};

static uint32_t add_group(struct reader *reader, uint32_t parent, const char *name)
{
    return add_child(reader, parent, NODE_GROUP, 0,
                     symbol_intern_named_frame(reader->symbols, name, FUNCTION_MARKER));
}

/* Names are many and values few, so a name is made only for what is in the heap. */
static void link_member(struct reader *reader, uint32_t group, uint64_t class,
                        const char *separator, uint64_t name, uint64_t zval)
{
    uint32_t node = node_of_value(reader, word_at(reader, zval),
                                  byte_at(reader, zval + reader->layout->zval_type));
    if (!node)
        return;
    if (class)
        append_class(reader, class);
    buffer_append_text(&reader->text, separator);
    append_string(reader, name);
    graph_add_edge(&reader->graph, group, node, name_from_text(reader));
}

static void read_static_variables(struct reader *reader, uint32_t group, uint64_t functions)
{
    struct table table = table_at(reader, functions);
    FOR_EACH_ENTRY (entry, reader, table)
        link_function_variables(reader, group, entry_pointer(reader, entry));
}

static void read_static_properties(struct reader *reader, uint32_t group, uint64_t class)
{
    const struct php_layout *layout = reader->layout;
    uint32_t count = u32_at(reader, class + layout->class_static_count);
    if (!count)
        return;
    uint64_t values = layout->class_statics_ptr == ABSENT
                          ? word_at(reader, class + layout->class_statics)
                          : map_pointer(reader, class + layout->class_statics_ptr);
    struct table table = table_at(reader, class + layout->class_properties_info);
    FOR_EACH_ENTRY (entry, reader, table) {
        uint64_t property = entry_pointer(reader, entry);
        uint64_t slot = u32_at(reader, property + layout->property_offset);
        if (values && slot < count &&
            u32_at(reader, property + layout->property_flags) & layout->acc_static &&
            word_at(reader, property + layout->property_class) == class)
            link_member(reader, group, class, "::$", word_at(reader, entry + layout->bucket_key),
                        values + slot * layout->zval_size);
    }
}

/* A constant starts with its value. Heirs point to their ancestor's. */
static void read_constants(struct reader *reader, uint32_t group, uint64_t class, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    struct table table = table_at(reader, address);
    FOR_EACH_ENTRY (entry, reader, table) {
        uint8_t type = byte_at(reader, entry + layout->zval_type);
        uint64_t zval = type > layout->is_indirect ? word_at(reader, entry) : entry;
        if (type && heap_region(reader->copy, zval) && is_new(reader, zval))
            link_member(reader, group, class, class ? "::" : "",
                        word_at(reader, entry + layout->bucket_key), zval);
    }
}

static void read_class(struct reader *reader, const struct groups *groups, uint64_t class)
{
    const struct php_layout *layout = reader->layout;
    read_static_properties(reader, groups->statics, class);
    if (byte_at(reader, class + layout->class_type) != layout->type_user)
        return;
    read_static_variables(reader, groups->statics, class + layout->class_function_table);
    uint64_t changed = layout->class_mutable_ptr == ABSENT
                           ? 0
                           : map_pointer(reader, class + layout->class_mutable_ptr);
    uint64_t constants = changed ? word_at(reader, changed + MUTABLE_CONSTANTS_AT) : 0;
    read_constants(reader, groups->constants, class, constants ?: class + layout->class_constants);
}

static void read_variables(struct reader *reader, uint32_t engine)
{
    const struct php_layout *layout = reader->layout;
    uint64_t executor = reader->copy->place.executor;
    uint32_t globals = add_group(reader, ROOT_NODE, "[globals]");
    struct groups groups = {.statics = add_group(reader, ROOT_NODE, "[static]"),
                            .constants = add_group(reader, ROOT_NODE, "[constants]")};
    link_variables(reader, globals, executor + layout->eg_symbol_table);
    struct table classes = table_at(reader, word_at(reader, executor + layout->eg_class_table));
    FOR_EACH_ENTRY (entry, reader, classes) {
        uint64_t class = entry_pointer(reader, entry);
        if (class && is_new(reader, class)) /* or it is an alias */
            read_class(reader, &groups, class);
    }
    read_static_variables(reader, groups.statics,
                          word_at(reader, executor + layout->eg_function_table));
    read_constants(reader, groups.constants, 0, word_at(reader, executor + layout->eg_constants));
    link_frames(reader, ROOT_NODE, word_at(reader, executor + layout->eg_current_execute_data),
                MAX_FRAMES_READ);
    uint32_t handlers = add_group(reader, engine, "[error handlers]");
    link_value(reader, handlers, 0, executor + layout->eg_error_handler);
    link_value(reader, handlers, 0, executor + layout->eg_exception_handler);
    link_pointer(reader, add_group(reader, engine, "[exception]"), 0,
                 word_at(reader, executor + layout->eg_exception), layout->is_object);
    expand_all(reader);
}

/* Objects that no variable leads to become nodes now, so that no guess takes what they hold. */
static void read_all_objects(struct reader *reader, uint32_t group)
{
    const struct php_layout *layout = reader->layout;
    uint64_t executor = reader->copy->place.executor;
    struct block table = reader->objects;
    uint64_t count = MIN(u32_at(reader, executor + layout->eg_objects_top), table.size / 8);
    reader->first_stray = reader->graph.nodes.count;
    for (uint64_t i = 1; i < count; i++) {
        uint64_t object = word_at(reader, table.address + 8 * i);
        uint32_t node = node_of_value(reader, object, layout->is_object);
        /* The table is as large as it is because of them, so each pays for its entry. */
        if (node && u32_at(reader, object + layout->object_handle) == i) {
            reader->graph.nodes.items[node].words++;
            reader->graph.nodes.items[group].words--;
        }
        expand_all(reader);
    }
}

static void read_interned_strings(struct reader *reader, uint32_t group)
{
    const struct php_layout *layout = reader->layout;
    struct table table =
        table_at(reader, reader->copy->place.compiler + layout->cg_interned_strings);
    if (!absorb(reader, group, table.first).owner)
        return;
    FOR_EACH_ENTRY (entry, reader, table)
        absorb(reader, group, entry_pointer(reader, entry));
}

/* Notes where code starts from, and takes the arenas, in which classes and functions lie. */
static void find_code(struct reader *reader, uint32_t group)
{
    const struct php_layout *layout = reader->layout;
    const struct heap_place *place = &reader->copy->place;
    struct arena arena = {.previous = word_at(reader, place->compiler + layout->cg_arena)};
    for (struct block block; (block = absorb(reader, group, arena.previous)).owner;) {
        heap_read(reader->copy, block.address, &arena, sizeof(arena));
        ARRAY_PUSH(reader->code,
                   (struct area){block.address, MIN(arena.top - block.address, block.size), group});
    }
    if (layout->cg_map_ptr_base != ABSENT) {
        uint64_t base = word_at(reader, place->compiler + layout->cg_map_ptr_base);
        uint64_t count = u32_at(reader, place->compiler + layout->cg_map_ptr_last);
        base = (base + 1) & ~UINT64_C(7);
        ARRAY_PUSH(reader->code,
                   (struct area){base, 8 * count_within(reader, base, count, 8), group});
    }
    const uint32_t tables[] = {layout->eg_function_table, layout->eg_class_table,
                               layout->eg_constants};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct table table = table_at(reader, word_at(reader, place->executor + tables[i]));
        ARRAY_PUSH(reader->code, (struct area){table.first, table.count * table.stride, group});
    }
    uint64_t files = place->executor + layout->eg_included_files;
    guess_area(reader, (struct area){files + layout->array_data, 8, group}, 0);
}

/* It comes last and takes no object: arenas keep stale pointers, as to what opcache has moved. */
static void read_code(struct reader *reader, uint32_t group)
{
    reader->counted_nodes = 0;
    for (size_t i = 0; i < reader->code.count; i++) {
        struct area area = reader->code.items[i];
        area.owner = group;
        guess_area(reader, area, 0);
        expand_all(reader);
    }
}

/* Their list holds no reference to them. */
static void read_resources(struct reader *reader, uint32_t group)
{
    struct table table =
        table_at(reader, reader->copy->place.executor + reader->layout->eg_resources);
    if (absorb(reader, group, table.first).owner)
        guess_area(reader, (struct area){table.first, table.count * table.stride, group}, 0);
    expand_all(reader);
}

void read_roots(struct reader *reader)
{
    const struct php_layout *layout = reader->layout;
    const struct heap_place *place = &reader->copy->place;
    graph_add_node(&reader->graph, NODE_GROUP, 0, 0);
    reader->garbage = add_group(reader, ROOT_NODE, "[garbage]");
    reader->unexplained = add_group(reader, ROOT_NODE, "[unexplained]");
    uint32_t engine = add_group(reader, ROOT_NODE, "[engine]");
    reader->vm_stack = add_group(reader, engine, "[vm stack]");
    absorb_stack(reader, reader->vm_stack, word_at(reader, place->executor + layout->eg_vm_stack));
    uint32_t objects = add_group(reader, engine, "[table of objects]");
    reader->objects =
        absorb(reader, objects, word_at(reader, place->executor + layout->eg_objects_buckets));

    read_variables(reader, engine);
    read_all_objects(reader, objects);
    read_interned_strings(reader, add_group(reader, engine, "[interned strings]"));
    uint32_t code = add_child(reader, engine, NODE_GROUP, 0, reader->names.code);
    find_code(reader, code);
    guesses_allow_objects(reader);
    guess_areas(reader, &reader->private_parts, reader->names.internal);
    read_resources(reader, add_group(reader, engine, "[resources]"));
    /* Such as output buffers, autoloaders and shutdown functions. */
    struct area statics = {place->statics, place->statics_size,
                           add_group(reader, engine, "[extensions]")};
    guess_area(reader, statics, 0);
    expand_all(reader);
    keep_temporaries(reader);
    read_code(reader, code);
    place_strays(reader);
}
