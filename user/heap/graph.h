/* What refers to what in a heap. A name is a frame of the profile's store, or 0 for none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

#define ROOT_NODE 0
#define NO_EDGE UINT32_MAX
/* GCC drops a call that only prefetches, as having no effect. */
#define LOOK_AHEAD static inline __attribute__((always_inline))

enum node_kind {
    NODE_GROUP, /* such as "[static]" */
    NODE_FRAME,
    NODE_VARIABLES,  /* an array whose keys are the names of variables */
    NODE_PROPERTIES, /* an object's dynamic ones */
    NODE_ARRAY,
    NODE_OBJECT,
    NODE_REFERENCE,
    NODE_RESOURCE,
    NODE_LEAF, /* a string, or a block that refers to nothing of its own */
    NODE_RAW,  /* a block of unknown form */
};

struct node {
    uint64_t address : 56, kind : 8;
    uint32_t words;    /* its own size, in units of 8 bytes */
    uint32_t name;     /* of its class, function or group */
    uint32_t found_by; /* the first edge to it */
} __attribute__((packed, aligned(4)));

struct edge {
    uint32_t from, to;
    uint32_t name; /* of the variable or property */
};

struct graph {
    ARRAY(struct node) nodes;
    ARRAY(struct edge) edges;
};

/* The edges of node n lead to ends[starts[n]] up to ends[starts[n + 1]]. */
struct adjacency {
    uint32_t *starts, *ends;
};

/* Zeroed memory that is read in no order, for which huge pages are much quicker. */
void *graph_new_table(size_t count, size_t size);

uint32_t graph_add_node(struct graph *graph, enum node_kind kind, uint64_t address, uint32_t name);
void graph_add_edge(struct graph *graph, uint32_t from, uint32_t to, uint32_t name);
void graph_free(struct graph *graph);

/* With `numbers` the edges are reversed, and nodes go by those, which start from 1. */
struct adjacency graph_adjacency(const struct graph *graph, const uint32_t *numbers);
void adjacency_free(struct adjacency *adjacency);
