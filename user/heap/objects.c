/* Objects: their declared properties, and what PHP's own containers keep out of sight. */
#include "heap/reader.h"

#define MAX_CLASSES 262144
#define MAX_SLOTS 65536
#define MAX_ALL_SLOTS (4 << 20)
#define MAX_ANCESTORS 64
#define MAX_FIBER_FRAMES 1000000

static const struct {
    const char *class;
    enum container container;
} containers[] = {
    {"Closure", CONTAINER_CLOSURE},
    {"Generator", CONTAINER_GENERATOR},
    {"Fiber", CONTAINER_FIBER},
    {"__iterator_wrapper", CONTAINER_ITERATOR},
    {"ArrayObject", CONTAINER_ARRAY_OBJECT},
    {"ArrayIterator", CONTAINER_ARRAY_OBJECT},
    {"SplFixedArray", CONTAINER_FIXED_ARRAY},
    {"SplDoublyLinkedList", CONTAINER_LIST},
    {"SplHeap", CONTAINER_HEAP},
    {"SplPriorityQueue", CONTAINER_QUEUE},
    {"SplObjectStorage", CONTAINER_STORAGE},
    {"MultipleIterator", CONTAINER_STORAGE},
    {"WeakMap", CONTAINER_WEAK_MAP},
    {"WeakReference", CONTAINER_WEAK_REFERENCE},
};

bool is_object(struct reader *reader, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    const struct block *table = &reader->objects;
    uint64_t at = UINT64_C(8) * u32_at(reader, address + layout->object_handle);
    return at < table->size && word_at(reader, table->address + at) == address;
}

static enum container container_of(struct reader *reader, uint64_t class)
{
    enum container container = CONTAINER_NONE;
    if (byte_at(reader, class + reader->layout->class_type) == reader->layout->type_user)
        return container;
    append_class(reader, class);
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        if (!strcmp(containers[i].class, buffer_text(&reader->text)))
            container = containers[i].container;
    buffer_clear(&reader->text);
    return container;
}

static void name_slots(struct reader *reader, const struct heap_class *class, uint64_t declarer)
{
    const struct php_layout *layout = reader->layout;
    struct table table = table_at(reader, declarer + layout->class_properties_info);
    FOR_EACH_ENTRY (entry, reader, table) {
        uint64_t property = entry_pointer(reader, entry);
        uint32_t slot =
            (u32_at(reader, property + layout->property_offset) - layout->object_slots) /
            layout->zval_size;
        if (!property || u32_at(reader, property + layout->property_flags) & layout->acc_static ||
            slot >= class->slot_count)
            continue;
        uint32_t *name = &reader->slot_names.items[class->first_slot + slot];
        if (*name == reader->names.unknown)
            *name = name_of_string(reader, "->", word_at(reader, entry + layout->bucket_key));
    }
}

static struct heap_class class_at(struct reader *reader, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    uint32_t id = intern_find(&reader->classes, &address, sizeof(address));
    if (id)
        return *INTERNED(struct heap_class, reader->classes, id);
    if (!address || reader->classes.count > MAX_CLASSES || reader->slot_names.count > MAX_ALL_SLOTS)
        return (struct heap_class){.name = reader->names.unknown};
    append_class(reader, address);
    struct heap_class class = {
        .address = address,
        .name = name_from_text(reader),
        .slot_count = MIN(u32_at(reader, address + layout->class_property_count), MAX_SLOTS),
        .first_slot = reader->slot_names.count,
    };
    for (uint32_t i = 0; i < class.slot_count; i++)
        ARRAY_PUSH(reader->slot_names, reader->names.unknown);
    /* A property may hide a private one of an ancestor. */
    for (uint64_t ancestor = address, i = 0; ancestor && i < MAX_ANCESTORS; i++) {
        name_slots(reader, &class, ancestor);
        class.container = class.container ?: container_of(reader, ancestor);
        ancestor = word_at(reader, ancestor + layout->class_parent);
    }
    if (class.container == CONTAINER_ITERATOR)
        class.name = symbol_intern_named_frame(reader->symbols, "[iterator]", FUNCTION_MARKER);
    id = intern_record(&reader->classes, &address);
    return *INTERNED(struct heap_class, reader->classes, id) = class;
}

static void link_zvals(struct reader *reader, uint32_t node, uint64_t first, uint64_t count)
{
    struct block block = absorb(reader, node, first);
    uint64_t size = reader->layout->zval_size;
    for (uint64_t i = 0; block.address == first && i < MIN(count, block.size / size); i++)
        link_value(reader, node, reader->names.elements, first + i * size);
}

static void expand_list(struct reader *reader, uint32_t node, uint64_t list)
{
    const struct php_layout *layout = reader->layout;
    if (!absorb(reader, node, list).owner)
        return;
    for (uint64_t item = word_at(reader, list); absorb(reader, node, item).owner;
         item = word_at(reader, item + layout->dllist_next))
        link_value(reader, node, reader->names.elements, item + layout->dllist_data);
}

static void expand_heap(struct reader *reader, uint32_t node, uint64_t heap, bool has_priorities)
{
    const struct php_layout *layout = reader->layout;
    /* Before 7.4 a queue's element is one array of two. */
    uint64_t zvals = has_priorities && layout->splheap_element_size != ABSENT ? 2 : 1;
    if (absorb(reader, node, heap).owner)
        link_zvals(reader, node, word_at(reader, heap + layout->splheap_elements),
                   zvals * u32_at(reader, heap + layout->splheap_count));
}

static void expand_storage(struct reader *reader, uint32_t node, uint64_t storage)
{
    const struct php_layout *layout = reader->layout;
    struct table table = table_at(reader, storage);
    if (!absorb(reader, node, table.first).owner)
        return;
    FOR_EACH_ENTRY (entry, reader, table) {
        uint64_t item = entry_pointer(reader, entry);
        if (!absorb(reader, node, item).owner)
            continue;
        /* It starts with the object, as a pointer or as a zval. */
        link_pointer(reader, node, reader->names.elements, word_at(reader, item),
                     layout->is_object);
        link_value(reader, node, reader->names.elements, item + layout->storage_data);
        if (table.has_keys)
            link_pointer(reader, node, reader->names.keys,
                         word_at(reader, entry + layout->bucket_key), layout->is_string);
    }
}

static void expand_generator(struct reader *reader, uint32_t node, uint64_t generator)
{
    const struct php_layout *layout = reader->layout;
    uint64_t frame = word_at(reader, generator + layout->generator_execute_data);
    absorb(reader, node, frame);
    link_frames(reader, node, frame, 1);
    const uint32_t fields[] = {layout->generator_value, layout->generator_key,
                               layout->generator_retval, layout->generator_values};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        link_value(reader, node, reader->names.internal, generator + fields[i]);
    link_pointer(reader, node, reader->names.internal,
                 word_at(reader, generator + layout->generator_parent), layout->is_object);
}

static void expand_fiber(struct reader *reader, uint32_t node, uint64_t fiber)
{
    const struct php_layout *layout = reader->layout;
    if (layout->fiber_status == ABSENT)
        return;
    link_value(reader, node, reader->names.closure, fiber + layout->fiber_callable);
    link_value(reader, node, reader->names.internal, fiber + layout->fiber_result);
    if (u32_at(reader, fiber + layout->fiber_status) == layout->fiber_suspended)
        link_frames(reader, node, word_at(reader, fiber + layout->fiber_execute_data),
                    MAX_FIBER_FRAMES);
}

/* An extension's own fields lie before the object, from `start`; the engine's lie after it. */
static void expand_container(struct reader *reader, uint32_t node, uint64_t object,
                             enum container container)
{
    const struct php_layout *layout = reader->layout;
    uint64_t start = block_at(&reader->blocks, object).address;
    switch (container) {
    case CONTAINER_CLOSURE:
        link_function_variables(reader, node, object + layout->closure_func);
        link_value(reader, node, reader->names.this, object + layout->closure_this);
        ARRAY_PUSH(reader->code,
                   (struct area){object + layout->closure_func, layout->func_size, ROOT_NODE});
        break;
    case CONTAINER_GENERATOR:
        expand_generator(reader, node, object);
        break;
    case CONTAINER_FIBER:
        expand_fiber(reader, node, object);
        break;
    case CONTAINER_ITERATOR:
        link_value(reader, node, 0, object + layout->object_slots + layout->zval_size);
        break;
    case CONTAINER_ARRAY_OBJECT:
        link_value(reader, node, 0, start);
        break;
    case CONTAINER_FIXED_ARRAY:
        link_zvals(reader, node, word_at(reader, start + layout->fixedarray_elements),
                   word_at(reader, start + layout->fixedarray_size));
        break;
    case CONTAINER_LIST:
        expand_list(reader, node, word_at(reader, start));
        break;
    case CONTAINER_HEAP:
    case CONTAINER_QUEUE:
        expand_heap(reader, node, word_at(reader, start), container == CONTAINER_QUEUE);
        break;
    case CONTAINER_STORAGE:
        expand_storage(reader, node, start);
        break;
    case CONTAINER_WEAK_MAP:
        link_elements(reader, node, start);
        break;
    case CONTAINER_WEAK_REFERENCE:
        break;
    case CONTAINER_NONE:
        if (object > start)
            ARRAY_PUSH(reader->private_parts, (struct area){start, object - start, node});
        break;
    }
}

void expand_object(struct reader *reader, uint32_t node, uint64_t object)
{
    const struct php_layout *layout = reader->layout;
    uint64_t address = word_at(reader, object + layout->object_class);
    if (address != reader->last_class.address || !address)
        reader->last_class = class_at(reader, address);
    struct heap_class class = reader->last_class;
    struct block block = block_at(&reader->blocks, object);
    reader->graph.nodes.items[node].name = class.name;
    uint64_t slot = object + layout->object_slots;
    for (uint32_t i = 0; i < class.slot_count && slot < block.address + block.size; i++) {
        link_value(reader, node, reader->slot_names.items[class.first_slot + i], slot);
        slot += layout->zval_size;
    }
    size_t count = reader->graph.nodes.count;
    link_pointer(reader, node, reader->names.properties,
                 word_at(reader, object + layout->object_properties), layout->is_array);
    if (reader->graph.nodes.count > count)
        reader->graph.nodes.items[count].kind = NODE_PROPERTIES;
    expand_container(reader, node, object, class.container);
}
