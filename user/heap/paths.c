#include "heap/paths.h"

#include "base/alloc.h"
#include "symbol/frames.h"

#define MAX_STEPS_DEEP 48
#define MAX_PATHS 200000
#define RECENT_STEPS 256
#define MAX_CLIMB 16
#define NODES_AHEAD 32
#define PROGRESS_NODES 262144

/* How a path goes on to a node. All but `result` is its key. */
struct step {
    uint32_t path;           /* an earlier step */
    uint32_t edge, name;     /* of the variable or property, and of the node */
    uint32_t holder;         /* if shared: the name of one that holds it, by `edge` */
    uint16_t holder_kind;    /* enum node_kind */
    uint8_t is_shared;       /* no one variable or property keeps it */
    uint8_t is_within_array; /* of that holder */

    uint32_t result; /* this step, or an earlier one that stands for it */
    uint32_t stack, depth;
    int64_t bytes;
};

struct paths {
    struct reader *reader;
    struct intern_table steps;
    uint32_t recent[RECENT_STEPS]; /* most nodes take one of a few */
};

static struct step *step_at(const struct paths *paths, uint32_t id)
{
    return INTERNED(struct step, paths->steps, id);
}

static const char *text_of(const struct reader *reader, uint32_t name)
{
    return symbol_string(reader->symbols, symbol_frame_function(reader->symbols, name)->name);
}

/* "Side->list", "serve():$rows[]", "Registry::$users[]" */
static uint32_t name_of_holder(struct reader *reader, const struct step *step)
{
    const char *edge = text_of(reader, step->edge);
    bool is_function = step->holder_kind == NODE_FRAME || step->holder_kind == NODE_VARIABLES;
    if (step->holder_kind != NODE_GROUP || !*edge || *edge == '[')
        buffer_append_text(&reader->text, text_of(reader, step->holder));
    buffer_printf(&reader->text, "%s%s%s", is_function ? "():" : "",
                  step->edge == reader->names.elements ? "[]" : edge,
                  step->is_within_array ? "[]" : "");
    return name_from_text(reader);
}

static uint32_t push(const struct paths *paths, uint32_t stack, uint32_t name)
{
    return name ? symbol_intern_stack(paths->reader->symbols, stack, name) : stack;
}

/* A list or a tree comes to the same class by the same way again and again. */
static uint32_t find_repeat(const struct paths *paths, const struct step *step)
{
    for (uint32_t id = step->path; id && step->name; id = step_at(paths, id)->path) {
        const struct step *earlier = step_at(paths, id);
        if (earlier->name == step->name && earlier->edge == step->edge &&
            earlier->holder == step->holder)
            return id;
    }
    return 0;
}

static uint32_t follow(struct paths *paths, struct step key)
{
    struct reader *reader = paths->reader;
    if ((!key.edge && !key.name && !key.is_shared) ||
        step_at(paths, key.path)->name == reader->names.code)
        return key.path;
    uint32_t *recent = &paths->recent[(key.path * 31 + key.edge * 7 + key.name) % RECENT_STEPS];
    if (memcmp(step_at(paths, *recent), &key, offsetof(struct step, result)) != 0)
        *recent = intern_find(&paths->steps, &key, offsetof(struct step, result));
    uint32_t id = *recent;
    if (id)
        return step_at(paths, id)->result;
    struct step before = *step_at(paths, key.path);
    if (before.depth > MAX_STEPS_DEEP)
        return key.path;
    bool is_last = before.depth == MAX_STEPS_DEEP || paths->steps.count >= MAX_PATHS;
    if (is_last)
        key = (struct step){.path = key.path,
                            .name = before.depth == MAX_STEPS_DEEP ? reader->names.deeper
                                                                   : reader->names.other};
    id = intern_record(&paths->steps, &key);
    struct step *step = step_at(paths, id);
    if (step->result)
        return step->result;
    step->result = find_repeat(paths, step) ?: id;
    step->depth = is_last ? MAX_STEPS_DEEP + 1 : before.depth + 1;
    if (step->result != id)
        return step->result;
    step->stack = step->is_shared ? push(paths, push(paths, before.stack, reader->names.shared),
                                         name_of_holder(reader, step))
                                  : push(paths, before.stack, step->edge);
    step->stack = push(paths, step->stack, step->name);
    return id;
}

/* What was found out of turn, such as garbage, may have been found the long way round. */
static void prefer_direct_edges(struct graph *graph, const struct dominators *tree)
{
    ARRAY_FOR_EACH (edge, graph->edges) {
        uint32_t *found_by = &graph->nodes.items[edge->to].found_by;
        if (edge->from == tree->parent[edge->to] &&
            graph->edges.items[*found_by].from != edge->from)
            *found_by = edge - graph->edges.items;
    }
}

/* A node is shared unless all ways into it, but from what it holds itself, have one name. */
static bool *find_shared(const struct reader *reader, const struct dominators *tree)
{
    const struct graph *graph = &reader->graph;
    const struct heap_names *names = &reader->names;
    bool *is_shared = xcalloc(graph->nodes.count, sizeof(bool));
    ARRAY_FOR_EACH (edge, graph->edges) {
        const struct edge *first = &graph->edges.items[graph->nodes.items[edge->to].found_by];
        uint32_t holder = tree->parent[edge->to];
        /* These names stand for many ways in, and any other way starts with one of them. */
        bool is_element =
            first->from == holder && (first->name == names->elements ||
                                      first->name == names->keys || first->name == names->internal);
        if (!is_element && (edge->from != holder || edge->name != first->name) &&
            !dominates(tree, edge->to, edge->from))
            is_shared[edge->to] = true;
    }
    return is_shared;
}

/* An array or a reference has no name, so this climbs to what has. */
static void find_holder(const struct graph *graph, const struct edge *edge, struct step *step)
{
    const struct node *holder = &graph->nodes.items[edge->from];
    for (int i = 0; i < MAX_CLIMB && !holder->name && holder->found_by != NO_EDGE; i++) {
        step->is_within_array |= holder->kind == NODE_ARRAY;
        edge = &graph->edges.items[holder->found_by];
        holder = &graph->nodes.items[edge->from];
    }
    step->is_shared = true;
    step->edge = edge->name;
    step->holder = holder->name;
    step->holder_kind = holder->kind;
}

/* In a tangled heap the tree's order is not that of memory. */
LOOK_AHEAD void look_ahead(const struct graph *graph, const struct dominators *tree, size_t place)
{
    if (place + NODES_AHEAD >= graph->nodes.count)
        return;
    uint32_t far = tree->order[place + NODES_AHEAD], near = tree->order[place + NODES_AHEAD / 2];
    __builtin_prefetch(&graph->nodes.items[far]);
    __builtin_prefetch(&tree->parent[far]);
    __builtin_prefetch(&graph->edges.items[graph->nodes.items[near].found_by]);
}

void paths_add_to_profile(struct reader *reader, const struct dominators *tree, uint32_t labels,
                          struct profile *profile)
{
    const struct graph *graph = &reader->graph;
    struct paths paths = {
        .reader = reader,
        .steps = intern_table_of_records(sizeof(struct step), offsetof(struct step, result))};
    prefer_direct_edges(&reader->graph, tree);
    bool *is_shared = find_shared(reader, tree);
    uint32_t *path_of = graph_new_table(graph->nodes.count, sizeof(uint32_t));
    for (size_t i = 1; i < graph->nodes.count; i++) {
        look_ahead(graph, tree, i);
        uint32_t id = tree->order[i];
        const struct node *node = &graph->nodes.items[id];
        const struct edge *edge = &graph->edges.items[node->found_by];
        struct step step = {
            .path = path_of[tree->parent[id]], .edge = edge->name, .name = node->name};
        if (is_shared[id])
            find_holder(graph, edge, &step);
        path_of[id] = follow(&paths, step);
        step_at(&paths, path_of[id])->bytes += node->words * INT64_C(8);
        if (i % PROGRESS_NODES == 0)
            heap_progress(reader->copy, "naming paths", i, graph->nodes.count);
    }
    for (uint32_t id = 1; id < paths.steps.count; id++)
        profile_add(profile, (struct profile_entry){.stack = step_at(&paths, id)->stack,
                                                    .labels = labels,
                                                    .value = step_at(&paths, id)->bytes});
    free(path_of);
    free(is_shared);
    intern_table_free(&paths.steps);
}
