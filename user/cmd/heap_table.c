#include "cmd/heap_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "output/call_tree.h"
#include "symbol/frames.h"

#define LEAST_PERCENT 1 /* of the heap, for a holder to get a row */
#define NEARLY_ALL 0.95 /* a child with this much of its parent shares that one's row */
#define CLASS_ROWS 10

struct child {
    uint32_t id;
    int64_t bytes;
};
typedef ARRAY(struct child) child_list;

static int largest_first(const void *a, const void *b)
{
    const struct child *one = a, *other = b;
    return ORDER(other->bytes, one->bytes) ?: ORDER(one->id, other->id);
}

static int64_t bytes_of(const struct call_tree *tree, uint32_t id)
{
    return call_tree_node(tree, id)->total_ns[SIDE_AFTER];
}

static child_list large_children(const struct call_tree *tree, uint32_t parent)
{
    child_list children = {0};
    for (uint32_t id = call_tree_node(tree, parent)->first_child; id;
         id = call_tree_node(tree, id)->next_sibling)
        if (output_percent(bytes_of(tree, id), bytes_of(tree, 0)) >= LEAST_PERCENT)
            ARRAY_PUSH(children, (struct child){id, bytes_of(tree, id)});
    ARRAY_SORT(children, largest_first);
    return children;
}

// NOLINTNEXTLINE(misc-no-recursion): paths are short
static void print_holder(FILE *out, const struct call_tree *tree, struct child holder, int depth)
{
    fprintf(out, "%10s %5.1f%%  %*s", text_of_bytes(holder.bytes).text,
            output_percent(holder.bytes, bytes_of(tree, 0)), 2 * depth, "");
    child_list children;
    for (uint32_t id = holder.id;;) {
        fputs(tree->names[call_tree_node(tree, id)->name].text, out);
        children = large_children(tree, id);
        if (children.count != 1 ||
            (double)children.items[0].bytes < NEARLY_ALL * (double)holder.bytes)
            break;
        fputc(';', out);
        id = children.items[0].id;
        ARRAY_FREE(children);
    }
    fputc('\n', out);
    ARRAY_FOR_EACH (child, children)
        print_holder(out, tree, *child, depth + 1);
    ARRAY_FREE(children);
}

static void print_holders(FILE *out, const struct profile *profile)
{
    struct call_tree tree = call_tree_of(profile, &(struct output_options){0});
    fprintf(out, "\n%10s %6s  holder\n", "retained", "share");
    child_list roots = large_children(&tree, 0);
    ARRAY_FOR_EACH (root, roots)
        print_holder(out, &tree, *root, 0);
    ARRAY_FREE(roots);
    call_tree_free(&tree);
}

static void print_classes(FILE *out, const struct holdings *holdings)
{
    const struct symbols *symbols = holdings->profile->symbols;
    size_t count = holdings->classes.count;
    if (count)
        fprintf(out, "\n%10s %10s %9s  class\n", "retained", "own", "objects");
    for (size_t i = 0; i < MIN(count, CLASS_ROWS); i++) {
        const struct class_sum *sum = &holdings->classes.items[i];
        fprintf(out, "%10s %10s %9" PRIu64 "  %s\n", text_of_bytes(sum->retained_bytes).text,
                text_of_bytes(sum->own_bytes).text, sum->count,
                symbol_string(symbols, symbol_frame_function(symbols, sum->name)->name));
    }
    if (count > CLASS_ROWS)
        fprintf(out, "and %zu more class%s\n", count - CLASS_ROWS,
                count - CLASS_ROWS == 1 ? "" : "es");
}

struct amount_text heap_explained(const struct heap_report *report)
{
    const struct holdings *holdings = report->holdings;
    int64_t found = profile_total(holdings->profile), used = (int64_t)report->capture->usage.size;
    struct amount_text line;
    snprintf(line.text, sizeof(line.text), "%.1f%% of the %.16s in use is explained",
             output_percent(found - (int64_t)holdings->unexplained_bytes, MAX(used, found)),
             text_of_bytes(used).text);
    return line;
}

void heap_table_write(FILE *out, const struct profile *profile,
                      const struct output_options *options)
{
    const struct heap_report *report = options->context;
    const struct php_usage *usage = &report->capture->usage;
    const struct holdings *holdings = report->holdings;
    fprintf(out, "%s: %s in use, peak %s, %s from the system, %s%s\n",
            symbol_string(profile->symbols, profile->info.title), text_of_bytes(usage->size).text,
            text_of_bytes(usage->peak).text, text_of_bytes(usage->real_size).text,
            usage->limit ? "limit " : "no limit",
            usage->limit ? text_of_bytes(usage->limit).text : "");
    print_holders(out, profile);
    print_classes(out, holdings);
    if (holdings->garbage_bytes)
        fprintf(out,
                "\n%s, with %" PRIu64 " object%s, is garbage that only the cycle collector "
                "would free.\n",
                text_of_bytes(holdings->garbage_bytes).text, holdings->garbage_objects,
                text_plural(holdings->garbage_objects));
    else
        fputs("\nNo garbage waits for the cycle collector.\n", out);
    fprintf(out, "%s.\n", heap_explained(report).text);
}
