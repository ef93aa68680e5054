/* speedscope's own JSON, as one sampled profile. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "output/call_tree.h"
#include "output/quoted.h"
#include "output/writers.h"

static void write_field(FILE *out, const char *key, const char *text)
{
    struct buffer quoted = {0};
    quoted_append(&quoted, text);
    fprintf(out, "\"%s\":%s", key, quoted.data);
    buffer_free(&quoted);
}

/* A frame's index is its name's id less 1: the tree's root is not a frame. */
static void write_frames(FILE *out, const struct call_tree *tree)
{
    fputs("\"shared\":{\"frames\":[", out);
    for (uint32_t id = 1; id < tree->texts.count; id++) {
        const struct call_name *name = &tree->names[id];
        fputs(id > 1 ? ",\n{" : "\n{", out);
        write_field(out, "name", name->text);
        if (*name->file) {
            fputc(',', out);
            write_field(out, "file", name->file);
        }
        if (name->line)
            fprintf(out, ",\"line\":%u", name->line);
        fputc('}', out);
    }
    fputs("]}", out);
}

static void write_samples(FILE *out, const struct call_tree *tree)
{
    size_t *size_at_depth = xcalloc(tree->depth + 1, sizeof(size_t));
    struct buffer stack = {0};
    const char *comma = "";
    fputs("\"samples\":[", out);
    for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        const struct call_node *node = call_tree_node(tree, id);
        stack.size = size_at_depth[node->depth - 1];
        buffer_printf(&stack, "%s%u", node->parent ? "," : "", node->name - 1);
        size_at_depth[node->depth] = stack.size;
        if (node->self_ns[SIDE_AFTER]) {
            fprintf(out, "%s\n[%s]", comma, stack.data);
            comma = ",";
        }
    }
    fputc(']', out);
    buffer_free(&stack);
    free(size_at_depth);
}

static void write_weights(FILE *out, const struct call_tree *tree, const struct profile *profile)
{
    bool counts = !profile_is_time(&profile->info);
    int64_t ns_so_far = 0, total = 0;
    const char *comma = "";
    fputs("\"weights\":[", out);
    for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        int64_t ns = call_tree_node(tree, id)->self_ns[SIDE_AFTER];
        if (!ns)
            continue;
        int64_t weight = counts ? profile_next_count(profile, &ns_so_far, ns) : ns;
        fprintf(out, "%s%" PRId64, comma, weight);
        total += weight;
        comma = ",";
    }
    fprintf(out, "],\n\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRId64,
            counts && !profile_is_bytes(&profile->info) ? "none" : profile->info.column.unit,
            total);
}

void speedscope_write(FILE *out, const struct profile *profile,
                      const struct output_options *options)
{
    const struct profile_info *info = &profile->info;
    const char *title = info->title ? symbol_string(profile->symbols, info->title) : "phpperf";
    struct call_tree tree = call_tree_of(profile, options);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"phpperf@" PHPPERF_VERSION "\",",
          out);
    write_field(out, "name", title);
    fputs(",\n", out);
    write_frames(out, &tree);
    fputs(",\n\"profiles\":[{\"type\":\"sampled\",", out);
    write_field(out, "name",
                profile_is_time(info) ? profile_mode_name(info->mode) : info->column.name);
    fputs(",\n", out);
    write_samples(out, &tree);
    fputs(",\n", out);
    write_weights(out, &tree, profile);
    fputs("}]}\n", out);
    call_tree_free(&tree);
}
