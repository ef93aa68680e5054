#include "variable/tree.h"

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

void tree_build(const struct variables_record *record, node_list *nodes)
{
    nodes->count = 0;
    /* So that nodes do not move. */
    ARRAY_RESERVE(*nodes, record->size / sizeof(struct item) + 1);
    const char *at = (const char *)record->items, *end = at + record->size;
    while ((size_t)(end - at) >= sizeof(struct item)) {
        const struct item *item = (const struct item *)at;
        size_t size = sizeof(*item) + padded(item->name_size) + padded(item->text_size);
        if (size > (size_t)(end - at) || item->kind > ITEM_FRAME ||
            (item->kind == ITEM_FRAME && item->text_size != sizeof(struct frame_code)))
            break;
        struct node *node = &nodes->items[nodes->count];
        *node = (struct node){.item = item, .name = at + sizeof(*item)};
        node->text = node->name + padded(item->name_size);
        if (item->parent < nodes->count) {
            struct node *parent = &nodes->items[item->parent];
            parent->members = parent->members ?: node;
            if (parent->members + parent->member_count != node)
                break;
            parent->member_count++;
            node->parent = parent;
        }
        nodes->count++;
        at += size;
    }
}
