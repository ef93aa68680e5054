/*
 * Stacks merged by the names that an output shows, with siblings in order of name. It is what
 * folded stacks list and flame graphs draw.
 */
#pragma once

#include "base/intern.h"
#include "output/output.h"

/* A comparison puts two profiles in one tree. A lone profile is SIDE_AFTER. */
enum call_side {
    SIDE_AFTER,
    SIDE_BEFORE,
    SIDE_COUNT
};

struct call_name {
    const char *text, *file; /* file is "" if there is none */
    uint32_t line;           /* the frame's with options.lines, else where the function starts */
    enum function_kind kind;
};

/* What tells siblings of one name apart. */
enum call_detail {
    DETAIL_NONE,
    DETAIL_FILE,
    DETAIL_LINE, /* and file */
};

struct call_place {
    uint32_t file; /* in the tree's files */
    uint32_t line; /* the running one; 0 below DETAIL_LINE */
};

/* Node 0 is the root, which has no name. */
struct call_node {
    uint32_t parent, name, place;
    uint32_t first_child, next_sibling, depth;
    int64_t self_ns[SIDE_COUNT], total_ns[SIDE_COUNT];
};

struct call_tree {
    enum call_detail detail;
    struct intern_table texts, nodes, places, files;
    struct call_name *names; /* by id in texts */
    size_t name_capacity;
    uint32_t depth;
};

struct call_tree call_tree_new(enum call_detail detail);
void call_tree_free(struct call_tree *tree);
/* `profile` must outlive the tree. `entry_nodes`, unless NULL, gets each valued entry's node. */
void call_tree_add(struct call_tree *tree, const struct profile *profile, enum call_side side,
                   const struct output_options *options, uint32_t *entry_nodes);
/* Links and sums the nodes. Call it once, after the last profile. */
void call_tree_finish(struct call_tree *tree);
/* The finished tree of one profile. */
struct call_tree call_tree_of(const struct profile *profile, const struct output_options *options);

static inline struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
    return INTERNED(struct call_node, tree->nodes, id);
}

static inline struct call_place call_tree_place(const struct call_tree *tree, uint32_t id)
{
    return *INTERNED(struct call_place, tree->places, call_tree_node(tree, id)->place);
}

/* The node after `id`, callers before callees; 0 after the last. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t id);
/* The same, but passing over the callees of `id`. */
uint32_t call_tree_skip(const struct call_tree *tree, uint32_t id);
