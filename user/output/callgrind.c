/*
 * Callgrind keeps no stacks: only the cost of each line, and of each call from a line. Readers add
 * up the calls to a function for its total. So all hangs from one root, and a call to a function
 * that is already on the stack costs nothing, or recursion would take totals past 100%.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "output/call_tree.h"
#include "output/writers.h"

#define ROOT_NAME "[all]"
#define NO_FILE "???"

struct function {
    uint32_t name, file; /* the key: ids of texts */
    uint32_t depth;      /* how often the stack being visited holds it */
};

struct cost {
    uint32_t function, line, callee; /* the key; with no callee it is the line's own cost */
    uint32_t unused;
    int64_t ns;
};

struct graph {
    const struct profile *profile;
    struct call_tree tree;
    struct intern_table names, files, functions, costs;
    uint32_t *function_of_name;
    bool *name_written, *file_written;
};

static uint32_t intern_function(struct graph *graph, const char *name, size_t size,
                                const char *file)
{
    file = *file ? file : NO_FILE;
    struct function key = {.name = intern_blob(&graph->names, name, size),
                           .file = intern_blob(&graph->files, file, strlen(file))};
    return intern_record(&graph->functions, &key);
}

/* The tree tells lines apart by name, as "hot (/app/a.php:13)"; here the function is "hot". */
static void find_functions(struct graph *graph)
{
    graph->function_of_name = xcalloc(graph->tree.texts.count, sizeof(uint32_t));
    graph->function_of_name[0] = intern_function(graph, ROOT_NAME, strlen(ROOT_NAME), "");
    for (uint32_t id = 1; id < graph->tree.texts.count; id++) {
        const struct call_name *name = &graph->tree.names[id];
        size_t size = strlen(name->text);
        if (*name->file) {
            size = name->line ? (size_t)(strrchr(name->text, ':') - name->text) : size - 1;
            size -= strlen(" (") + strlen(name->file);
        }
        graph->function_of_name[id] = intern_function(graph, name->text, size, name->file);
    }
}

static struct function *function_at(const struct graph *graph, uint32_t node)
{
    return INTERNED(struct function, graph->functions,
                    graph->function_of_name[call_tree_node(&graph->tree, node)->name]);
}

static struct cost *cost_at(struct graph *graph, uint32_t node, uint32_t callee)
{
    uint32_t name = call_tree_node(&graph->tree, node)->name;
    struct cost key = {.function = graph->function_of_name[name],
                       .line = graph->tree.names[name].line,
                       .callee = callee};
    uint32_t id = intern_record(&graph->costs, &key);
    return INTERNED(struct cost, graph->costs, id);
}

static void add_costs(struct graph *graph)
{
    const struct call_tree *tree = &graph->tree;
    for (uint32_t id = call_tree_next(tree, 0), last = 0; id; id = call_tree_next(tree, id)) {
        const struct call_node *node = call_tree_node(tree, id);
        for (; last != node->parent; last = call_tree_node(tree, last)->parent)
            function_at(graph, last)->depth--;
        last = id;
        struct cost *call = cost_at(graph, node->parent, graph->function_of_name[node->name]);
        if (!function_at(graph, id)->depth++)
            call->ns += node->total_ns[SIDE_AFTER];
        if (node->self_ns[SIDE_AFTER])
            cost_at(graph, id, 0)->ns += node->self_ns[SIDE_AFTER];
    }
}

/* "fn=(7) name" at first, then "fn=(7)". So a name that starts with "(7)" is safe too. */
static void write_text(FILE *out, const char *key, const struct intern_table *texts, bool *written,
                       uint32_t id)
{
    fprintf(out, "%s=(%u)%s%s\n", key, id, written[id] ? "" : " ",
            written[id] ? "" : (const char *)INTERNED(struct blob, *texts, id)->bytes);
    written[id] = true;
}

/* `caller` is 0 for a function's own heading. A callee's file is named only if it is another. */
static void write_function(FILE *out, struct graph *graph, uint32_t id, uint32_t caller)
{
    const struct function *function = INTERNED(struct function, graph->functions, id);
    if (function->file != INTERNED(struct function, graph->functions, caller)->file)
        write_text(out, caller ? "cfi" : "fl", &graph->files, graph->file_written, function->file);
    write_text(out, caller ? "cfn" : "fn", &graph->names, graph->name_written, function->name);
}

static void write_values(FILE *out, const struct profile *profile, int64_t count, int64_t ns)
{
    fprintf(out, " %" PRId64, count);
    if (profile_is_time(&profile->info))
        fprintf(out, " %" PRId64, ns);
    fputc('\n', out);
}

static int compare_costs(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    if (a->function != b->function)
        return ORDER(a->function, b->function);
    return a->line != b->line ? ORDER(a->line, b->line) : ORDER(a->callee, b->callee);
}

/* Sorts the table's records, after which it can only be freed. */
static void write_costs(FILE *out, struct graph *graph)
{
    struct cost *costs = graph->costs.records;
    qsort(costs, graph->costs.count, sizeof(*costs), compare_costs);
    int64_t ns_so_far = 0;
    for (const struct cost *cost = costs + 1; cost < costs + graph->costs.count; cost++) {
        if (cost->function != cost[-1].function) {
            fputc('\n', out);
            write_function(out, graph, cost->function, 0);
        }
        int64_t count = cost->callee ? profile_count(graph->profile, cost->ns)
                                     : profile_next_count(graph->profile, &ns_so_far, cost->ns);
        if (cost->callee) {
            write_function(out, graph, cost->callee, cost->function);
            /* A sampler does not know how many calls there were, but there was one. */
            fputs("calls=1 0\n", out);
        }
        fprintf(out, "%u", cost->line);
        write_values(out, graph->profile, count, cost->ns);
    }
}

static void write_header(FILE *out, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    fputs("# callgrind format\nversion: 1\ncreator: phpperf " PHPPERF_VERSION "\n", out);
    if (info->title)
        fprintf(out, "cmd: %s\n", symbol_string(profile->symbols, info->title));
    if (profile_is_time(info))
        fprintf(out, "desc: Mode: %s\n", profile_mode_name(info->mode));
    const char *name = profile_is_time(info) ? SAMPLES_COLUMN.name : info->column.name;
    fprintf(out, "positions: line\nevents: %c%s%s\nsummary:", toupper(name[0]), name + 1,
            profile_is_time(info) ? " Nanoseconds" : "");
    int64_t total_ns = profile_total(profile);
    write_values(out, profile, profile_count(profile, total_ns), total_ns);
}

void callgrind_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    struct output_options with_lines = *options;
    with_lines.lines = true;
    struct graph graph = {
        .profile = profile,
        .tree = call_tree_of(profile, &with_lines),
        .names = intern_table_of_blobs(),
        .files = intern_table_of_blobs(),
        .functions =
            intern_table_of_records(sizeof(struct function), offsetof(struct function, depth)),
        .costs = intern_table_of_records(sizeof(struct cost), offsetof(struct cost, ns)),
    };
    find_functions(&graph);
    add_costs(&graph);
    graph.name_written = xcalloc(graph.names.count, sizeof(bool));
    graph.file_written = xcalloc(graph.files.count, sizeof(bool));
    write_header(out, profile);
    write_costs(out, &graph);

    free(graph.name_written);
    free(graph.file_written);
    free(graph.function_of_name);
    intern_table_free(&graph.costs);
    intern_table_free(&graph.functions);
    intern_table_free(&graph.files);
    intern_table_free(&graph.names);
    call_tree_free(&graph.tree);
}
