/* web/page.html, with the object that web/data.js describes. Long arrays are streamed. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/embed.h"
#include "output/flame.h"
#include "output/html_calls.h"
#include "output/html_source.h"
#include "output/script_json.h"
#include "output/writers.h"
#include "pprof/encode.h"
#include "symbol/labels.h"

EMBEDDED(flame_graph_page);
EMBEDDED(flame_graph_page_with_calls);
#define DATA_PLACEHOLDER "{PROFILE}"

static void write_names(FILE *out, const struct call_tree *tree)
{
    struct intern_table files = intern_table_of_blobs();
    fputs(",\n\"names\":[", out);
    for (uint32_t id = 0; id < tree->texts.count; id++)
        script_json_write(out, id ? "," : "", script_json_name(&tree->names[id], &files));
    fputc(']', out);
    script_json_write_blobs(out, "files", &files);
    intern_table_free(&files);
}

/* Returns where in the array each node went. */
static uint32_t *write_nodes(FILE *out, const struct call_tree *tree)
{
    uint32_t *positions = xcalloc(tree->nodes.count, sizeof(uint32_t));
    uint32_t written = 1;
    fputs(",\n\"nodes\":[0,0", out);
    for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        const struct call_node *node = call_tree_node(tree, id);
        positions[id] = written++;
        fprintf(out, ",%u,%u", positions[id] - positions[node->parent], node->name);
    }
    fputc(']', out);
    return positions;
}

static void write_entries(FILE *out, const struct flame *flame, enum call_side side,
                          const uint32_t *positions, struct intern_table *endpoints)
{
    const struct profile *profile = flame->profiles[side];
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    fprintf(out, ",\n\"%s\":[", side == SIDE_BEFORE ? "before" : "after");
    const char *comma = "";
    for (size_t i = 0; i < count; i++) {
        if (!entries[i].value)
            continue;
        const char *endpoint =
            symbol_label_value(profile->symbols, entries[i].labels, label_key(LABEL_ENDPOINT));
        fprintf(out, "%s%u,%u,%" PRId64, comma, positions[flame->entry_nodes[side][i]],
                endpoint ? intern_blob(endpoints, endpoint, strlen(endpoint)) : 0,
                entries[i].value);
        comma = ",";
    }
    fputc(']', out);
}

static void write_data(FILE *out, const struct flame *flame, bool embed_source)
{
    const struct profile *profile = flame->profiles[SIDE_AFTER];
    const struct profile_info *info = &profile->info;
    script_json_write(out, "{\"version\":1,\"info\":",
                      json_pack("{ss ss sI ss ss sf}", "title", flame->title, "summary",
                                buffer_text(&flame->summary), "period", (json_int_t)info->period_ns,
                                "column", info->column.name, "unit", info->column.unit,
                                "beforeScale", flame->before_scale));
    write_names(out, &flame->tree);
    uint32_t *positions = write_nodes(out, &flame->tree);
    struct intern_table endpoints = intern_table_of_blobs();
    for (enum call_side side = 0; side < SIDE_COUNT && flame->profiles[side]; side++)
        write_entries(out, flame, side, positions, &endpoints);
    if (!flame->profiles[SIDE_BEFORE] && profile_has_markers(profile))
        script_json_write(out, ",\n\"calls\":", html_calls(profile, &endpoints));
    script_json_write_blobs(out, "endpoints", &endpoints);
    if (embed_source)
        script_json_write(out, ",\n\"sources\":", html_source_files(profile));
    fputc('}', out);
    intern_table_free(&endpoints);
    free(positions);
}

/* For report and diff. It ends the element of the page's data, whose end tag then is this one's. */
static void write_profile(FILE *out, const struct profile *profile)
{
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    struct buffer gzipped = {0}, text = {0};
    pprof_encode(profile, entries, count, &gzipped);
    base64_append(&text, gzipped.data, gzipped.size);
    fprintf(out, "</script>\n" PPROF_IN_PAGE "%s", text.data);
    buffer_free(&gzipped);
    buffer_free(&text);
}

void html_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    bool has_markers =
        profile_has_markers(profile) || (options->before && profile_has_markers(options->before));
    const char *page = has_markers ? flame_graph_page_with_calls : flame_graph_page;
    const char *placeholder = strstr(page, DATA_PLACEHOLDER);
    struct flame flame = flame_new(options->before, profile, options);
    fwrite(page, 1, placeholder - page, out);
    write_data(out, &flame, options->embed_source);
    if (!options->before)
        write_profile(out, profile);
    fputs(placeholder + strlen(DATA_PLACEHOLDER), out);
    flame_free(&flame);
}
