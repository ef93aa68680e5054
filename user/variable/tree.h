/* A variables_record as a tree, with every size and link checked. */
#pragma once

#include "base/array.h"
#include "bpf/variables/abi.h"

struct node {
    const struct item *item;
    const char *name, *text; /* of item->name_size and item->text_size bytes */
    const struct node *parent;
    struct node *members; /* side by side */
    size_t member_count;
};

typedef ARRAY(struct node) node_list;

/* Replaces the contents of `nodes`, which last as long as the record. */
void tree_build(const struct variables_record *record, node_list *nodes);
