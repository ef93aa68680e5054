/*
 * Folded stacks: "root;caller;leaf COUNT" lines. Three escapes keep a name in one piece: \x3b for
 * a semicolon, \x20 for a space that a reader would take for a separator, and \x5c for a backslash
 * that would read as one of these three.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "output/call_tree.h"
#include "output/writers.h"

static bool needs_escape(const char *name, const char *at)
{
    switch (*at) {
    case ';':
        return true;
    case '\\':
        return text_starts_with(at, "\\x3b") || text_starts_with(at, "\\x20") ||
               text_starts_with(at, "\\x5c");
    case ' ':
        /* Readers trim lines, and flamegraph.pl takes "name 12 5" for two counts. */
        return at == name || !at[1 + strspn(at + 1, "0123456789.")];
    default:
        return false;
    }
}

static char *escape_name(const char *name)
{
    struct buffer escaped = {0};
    for (const char *at = name; *at; at++) {
        if (needs_escape(name, at))
            buffer_printf(&escaped, "\\x%02x", *at);
        else
            buffer_append(&escaped, at, 1);
    }
    return escaped.data;
}

void folded_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    struct call_tree tree = call_tree_of(profile, options);
    char **names = xcalloc(tree.texts.count, sizeof(*names));
    for (uint32_t name = 0; name < tree.texts.count; name++)
        names[name] = escape_name(tree.names[name].text);
    size_t *line_size_at_depth = xcalloc(tree.depth + 1, sizeof(size_t));
    struct buffer line = {0};
    int64_t ns_so_far = 0;
    for (uint32_t id = call_tree_next(&tree, 0); id; id = call_tree_next(&tree, id)) {
        const struct call_node *node = call_tree_node(&tree, id);
        line.size = line_size_at_depth[node->depth - 1];
        if (node->parent)
            buffer_append_text(&line, ";");
        buffer_append_text(&line, names[node->name]);
        line_size_at_depth[node->depth] = line.size;
        int64_t count = profile_next_count(profile, &ns_so_far, node->self_ns[SIDE_AFTER]);
        if (count)
            fprintf(out, "%s %" PRId64 "\n", line.data, count);
    }
    buffer_free(&line);
    free(line_size_at_depth);
    for (uint32_t name = 0; name < tree.texts.count; name++)
        free(names[name]);
    free(names);
    call_tree_free(&tree);
}
