#include "output/call_tree.h"

#include <string.h>

#include "base/alloc.h"
#include "symbol/frames.h"

/* Where a stack went when it was last placed under `root`. */
struct placement {
    uint32_t root, node;
};

/* What a frame is in the tree. */
struct shown_frame {
    uint32_t name, place;
};

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    const struct output_options *options;
    struct shown_frame *shown_frames; /* by frame */
    uint32_t *root_of_labels, name_of_state[THREAD_STATES];
    struct placement *placements; /* by stack */
    ARRAY(uint32_t) pending_stacks;
    struct buffer text;
};

struct call_tree call_tree_new(enum call_detail detail)
{
    struct call_tree tree = {
        .detail = detail,
        .places = intern_table_of_records(sizeof(struct call_place), sizeof(struct call_place)),
        .files = intern_table_of_blobs(),
        .texts = intern_table_of_blobs(),
        .nodes = intern_table_of_children(sizeof(struct call_node),
                                          offsetof(struct call_node, first_child)),
    };
    tree.names = array_grow(NULL, &tree.name_capacity, 1, sizeof(*tree.names));
    tree.names[0] = (struct call_name){.text = "all", .file = "", .kind = FUNCTION_MARKER};
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    intern_table_free(&tree->texts);
    intern_table_free(&tree->nodes);
    intern_table_free(&tree->places);
    intern_table_free(&tree->files);
    free(tree->names);
}

/* Takes the name's text from builder->text, and clears that. */
static uint32_t intern_name(struct builder *builder, struct call_name name)
{
    struct call_tree *tree = builder->tree;
    uint32_t known = tree->texts.count;
    uint32_t id = intern_blob(&tree->texts, builder->text.data, builder->text.size);
    buffer_clear(&builder->text);
    if (id == known) {
        tree->names = array_grow(tree->names, &tree->name_capacity, id + 1, sizeof(name));
        name.text = INTERNED(struct blob, tree->texts, id)->bytes;
        tree->names[id] = name;
    } else if (strcmp(tree->names[id].file, name.file) != 0) {
        /* Functions of one name in several files: any one file would be wrong for the others. */
        tree->names[id].file = "";
        tree->names[id].line = 0;
    }
    return id;
}

static uint32_t child_named(struct call_tree *tree, uint32_t parent, uint32_t name)
{
    return intern_record(&tree->nodes, &(struct call_node){.parent = parent, .name = name});
}

static uint32_t intern_place(struct call_tree *tree, const char *file, uint32_t line)
{
    if (tree->detail == DETAIL_NONE)
        return 0;
    struct call_place place = {.file = intern_blob(&tree->files, file, strlen(file)),
                               .line = tree->detail == DETAIL_LINE ? line : 0};
    return intern_record(&tree->places, &place);
}

static struct shown_frame show_frame(struct builder *builder, uint32_t frame)
{
    const struct profile *profile = builder->profile;
    const struct symbol_function *function = symbol_frame_function(profile->symbols, frame);
    bool lines = builder->options->lines;
    uint32_t line = symbol_frame(profile->symbols, frame)->line;
    symbol_append_frame_name(&builder->text, profile->symbols, frame, lines);
    struct call_name name = {
        .file = symbol_string(profile->symbols, function->file),
        .line = lines ? line : function->start_line,
        .kind = function->name ? function->kind : FUNCTION_MARKER,
    };
    return (struct shown_frame){intern_name(builder, name),
                                intern_place(builder->tree, name.file, line)};
}

static uint32_t place_frame(struct builder *builder, uint32_t parent, uint32_t frame)
{
    struct shown_frame *shown = &builder->shown_frames[frame];
    if (!shown->name)
        *shown = show_frame(builder, frame);
    struct call_node key = {.parent = parent, .name = shown->name, .place = shown->place};
    return intern_record(&builder->tree->nodes, &key);
}

static uint32_t place_labels(struct builder *builder, uint32_t labels)
{
    uint32_t *root = &builder->root_of_labels[labels];
    if (*root)
        return *root;
    for (size_t i = 0; i < builder->options->by_count; i++) {
        output_append_label_name(&builder->text, builder->profile, labels, builder->options->by[i]);
        uint32_t name =
            intern_name(builder, (struct call_name){.file = "", .kind = FUNCTION_MARKER});
        *root = child_named(builder->tree, *root, name);
    }
    return *root;
}

static uint32_t place_stack(struct builder *builder, uint32_t root, uint32_t stack)
{
    if (!stack)
        return place_frame(builder, root, 0);
    uint32_t node = root;
    for (; stack; stack = symbol_stack(builder->profile->symbols, stack)->caller) {
        struct placement placed = builder->placements[stack];
        if (placed.node && placed.root == root) {
            node = placed.node;
            break;
        }
        ARRAY_PUSH(builder->pending_stacks, stack);
    }
    while (builder->pending_stacks.count) {
        stack = builder->pending_stacks.items[--builder->pending_stacks.count];
        node = place_frame(builder, node, symbol_stack(builder->profile->symbols, stack)->frame);
        builder->placements[stack] = (struct placement){root, node};
    }
    return node;
}

static uint32_t place_state(struct builder *builder, uint32_t node, enum thread_state state)
{
    if (state == THREAD_RUNNING)
        return node;
    if (!builder->name_of_state[state]) {
        buffer_append_text(&builder->text, wait_frame_name(state));
        builder->name_of_state[state] =
            intern_name(builder, (struct call_name){.file = "", .kind = FUNCTION_WAIT});
    }
    return child_named(builder->tree, node, builder->name_of_state[state]);
}

void call_tree_add(struct call_tree *tree, const struct profile *profile, enum call_side side,
                   const struct output_options *options, uint32_t *entry_nodes)
{
    struct symbol_sizes sizes = symbol_sizes(profile->symbols);
    struct builder builder = {
        .tree = tree,
        .profile = profile,
        .options = options,
        .shown_frames = xcalloc(sizes.frames, sizeof(struct shown_frame)),
        .root_of_labels = xcalloc(sizes.label_sets, sizeof(uint32_t)),
        .placements = xcalloc(sizes.stacks, sizeof(struct placement)),
    };
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    for (size_t i = 0; i < count; i++) {
        if (!entries[i].value)
            continue;
        uint32_t root = place_labels(&builder, entries[i].labels);
        uint32_t node =
            place_state(&builder, place_stack(&builder, root, entries[i].stack), entries[i].state);
        call_tree_node(tree, node)->self_ns[side] += entries[i].value;
        if (entry_nodes)
            entry_nodes[i] = node;
    }
    free(builder.shown_frames);
    free(builder.root_of_labels);
    free(builder.placements);
    ARRAY_FREE(builder.pending_stacks);
    buffer_free(&builder.text);
}

static int compare_names(const void *left, const void *right, void *context)
{
    const struct call_name *names = context;
    return strcmp(names[*(const uint32_t *)left].text, names[*(const uint32_t *)right].text);
}

/* Only the names are sorted: nodes are then linked to their parents a name at a time. */
static void link_nodes(struct call_tree *tree)
{
    uint32_t name_count = tree->texts.count;
    uint32_t *sorted = xcalloc(name_count, sizeof(uint32_t));
    for (uint32_t name = 0; name < name_count; name++)
        sorted[name] = name;
    qsort_r(sorted, name_count, sizeof(uint32_t), compare_names, tree->names);

    /* A counting sort, as following a list for each name would wait for memory at every node. */
    uint32_t *ends = xcalloc(name_count, sizeof(uint32_t)), placed = 0;
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        ends[call_tree_node(tree, id)->name]++;
    for (uint32_t rank = 0; rank < name_count; rank++)
        ends[sorted[rank]] = placed += ends[sorted[rank]];
    uint32_t *by_name = xcalloc(placed, sizeof(uint32_t));
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        by_name[--ends[call_tree_node(tree, id)->name]] = id;
    while (placed) {
        uint32_t id = by_name[--placed];
        struct call_node *node = call_tree_node(tree, id);
        struct call_node *parent = call_tree_node(tree, node->parent);
        node->next_sibling = parent->first_child;
        parent->first_child = id;
    }
    free(by_name);
    free(ends);
    free(sorted);
}

void call_tree_finish(struct call_tree *tree)
{
    link_nodes(tree);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        struct call_node *node = call_tree_node(tree, id);
        node->depth = call_tree_node(tree, node->parent)->depth + 1;
        tree->depth = MAX(tree->depth, node->depth);
    }
    for (uint32_t id = tree->nodes.count - 1; id; id--) {
        struct call_node *node = call_tree_node(tree, id);
        for (int side = 0; side < SIDE_COUNT; side++) {
            node->total_ns[side] += node->self_ns[side];
            call_tree_node(tree, node->parent)->total_ns[side] += node->total_ns[side];
        }
    }
}

struct call_tree call_tree_of(const struct profile *profile, const struct output_options *options)
{
    struct call_tree tree = call_tree_new(DETAIL_NONE);
    call_tree_add(&tree, profile, SIDE_AFTER, options, NULL);
    call_tree_finish(&tree);
    return tree;
}

uint32_t call_tree_skip(const struct call_tree *tree, uint32_t id)
{
    while (id && !call_tree_node(tree, id)->next_sibling)
        id = call_tree_node(tree, id)->parent;
    return call_tree_node(tree, id)->next_sibling;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t id)
{
    uint32_t child = call_tree_node(tree, id)->first_child;
    return child ? child : call_tree_skip(tree, id);
}
