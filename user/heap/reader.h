/*
 * What the files that turn a copy into a graph share. A block becomes part of one node, when it is
 * first met. Nodes are then expanded in the order of their making, which is breadth first.
 */
#pragma once

#include "heap/blocks.h"
#include "heap/graph.h"
#include "symbol/symbols.h"

#define OWNERS_AHEAD 8

enum container {
    CONTAINER_NONE,
    CONTAINER_CLOSURE,
    CONTAINER_GENERATOR,
    CONTAINER_FIBER,
    CONTAINER_ITERATOR,
    CONTAINER_ARRAY_OBJECT,
    CONTAINER_FIXED_ARRAY,
    CONTAINER_LIST,
    CONTAINER_HEAP,
    CONTAINER_QUEUE,
    CONTAINER_STORAGE,
    CONTAINER_WEAK_MAP,
    CONTAINER_WEAK_REFERENCE,
};

struct heap_class {
    uint64_t address;
    uint32_t name;
    enum container container;
    uint32_t slot_count, first_slot; /* in reader.slot_names */
};

/* Memory of unknown form, whose words may point to blocks of `owner`. */
struct area {
    uint64_t address, size;
    uint32_t owner;
};
typedef ARRAY(struct area) area_list;

struct heap_names {
    uint32_t elements, keys, properties, temporaries, arguments, closure, this, internal, unknown;
    uint32_t code, shared, deeper, other;
};

struct reader {
    struct heap_copy *copy;
    const struct php_layout *layout;
    struct symbols *symbols;
    struct blocks blocks;
    struct graph graph;
    struct heap_names names;
    struct buffer text;

    size_t expanded;      /* the nodes before this */
    int64_t steps_left;   /* a forged heap can make many things share one long table */
    struct block objects; /* the table of them all */
    struct intern_table classes, seen;
    struct heap_class last_class;
    ARRAY(uint32_t) slot_names;
    const uint32_t *owners_ahead[OWNERS_AHEAD]; /* a ring of those that the cache is fetching */
    size_t looks;

    /* Guesses come last, so that they take nothing from a sure owner. */
    area_list code, private_parts, temporaries;
    uint32_t first_stray; /* the first node that no variable led to */
    /* From that one on, how many references to each node are known. */
    uint32_t *references;
    size_t counted_nodes;

    uint32_t vm_stack, garbage, unexplained; /* groups */
};

static inline uint64_t word_at(struct reader *reader, uint64_t address)
{
    return heap_number(reader->copy, address, 8);
}

static inline uint32_t u32_at(struct reader *reader, uint64_t address)
{
    return heap_number(reader->copy, address, 4);
}

static inline uint8_t byte_at(struct reader *reader, uint64_t address)
{
    return heap_number(reader->copy, address, 1);
}

/* Every loop whose length the target chooses asks this. */
static inline bool may_step(struct reader *reader)
{
    return --reader->steps_left >= 0;
}

/* names.c. The first two append to reader->text, which name_from_text() uses up. */
void append_string(struct reader *reader, uint64_t string);
void append_class(struct reader *reader, uint64_t class);
uint32_t name_from_text(struct reader *reader);
uint32_t name_of_string(struct reader *reader, const char *prefix, uint64_t string);
uint32_t name_of_function(struct reader *reader, uint64_t function);
/* Whether the string is interned, as those are that are written in the code. */
bool is_from_code(struct reader *reader, uint64_t string);
void names_prepare(struct reader *reader);
/* Needs no blocks, graph or store. */
void names_touch(struct reader *reader);

/* values.c */
/* How many of `count` items can be there, so that one torn count does not use up all steps. */
uint64_t count_within(struct reader *reader, uint64_t first, uint64_t count, uint64_t size);
struct table {
    uint64_t first, count, stride;
    bool has_keys;
};
struct table table_at(struct reader *reader, uint64_t address);
#define FOR_EACH_ENTRY(entry, reader, table)                                                       \
    for (uint64_t(entry) = (table).first;                                                          \
         (entry) - (table).first < (table).count * (table).stride && may_step(reader);             \
         (entry) += (table).stride)
/* What an entry of a table of functions, classes or the like points to; 0 if it is deleted. */
uint64_t entry_pointer(struct reader *reader, uint64_t entry);

/* True the first time that it is asked about an address. */
bool is_new(struct reader *reader, uint64_t address);
/* Makes the block at `address` part of a node. Gives no block if that has an owner or is free. */
struct block absorb(struct reader *reader, uint32_t node, uint64_t address);
uint32_t add_child(struct reader *reader, uint32_t from, enum node_kind kind, uint64_t address,
                   uint32_t name);
/* These add an edge to what is pointed to, if it is in the heap and looks like one of its kind. */
void link_value(struct reader *reader, uint32_t from, uint32_t name, uint64_t zval);
void link_pointer(struct reader *reader, uint32_t from, uint32_t name, uint64_t address,
                  uint32_t type);
/* The node of a value, made if need be; 0 if there is none. */
uint32_t node_of_value(struct reader *reader, uint64_t address, uint32_t type);
/* What the header at `address` claims to be. */
uint32_t type_at(struct reader *reader, uint64_t address);
/* The values of a table, by the names of their variables. */
void link_variables(struct reader *reader, uint32_t from, uint64_t address);
/* A table of static or bound variables, as a node named after its function. */
void link_function_variables(struct reader *reader, uint32_t from, uint64_t function);
void link_elements(struct reader *reader, uint32_t from, uint64_t address);
uint64_t map_pointer(struct reader *reader, uint64_t address);
void expand_all(struct reader *reader);

/* objects.c */
bool is_object(struct reader *reader, uint64_t address);
void expand_object(struct reader *reader, uint32_t node, uint64_t object);

/* frames.c */
/* The frames from `frame` outwards. */
void link_frames(struct reader *reader, uint32_t from, uint64_t frame, size_t limit);
void expand_frame(struct reader *reader, uint32_t node, uint64_t frame);
void absorb_stack(struct reader *reader, uint32_t node, uint64_t page);

/* guesses.c */
/* The node of the value that an unowned block looks like, or 0. */
uint32_t guess_value(struct reader *reader, struct block block);
/* From now on a guess may lead to a stray object, if that has a reference to spare. */
void guesses_allow_objects(struct reader *reader);
void guess_pointer(struct reader *reader, uint32_t from, uint32_t name, uint64_t address);
void guess_area(struct reader *reader, struct area area, uint32_t name);
/* Empties the list, and expands all that it leads to. */
void guess_areas(struct reader *reader, area_list *areas, uint32_t name);

/* strays.c */
/* Makes nodes of what temporaries may hold, so that no guess takes it. */
void keep_temporaries(struct reader *reader);
/* Gives each block that is left to a temporary, [garbage] or [unexplained]. */
void place_strays(struct reader *reader);

/* roots.c */
void read_roots(struct reader *reader);
