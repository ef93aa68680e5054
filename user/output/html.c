/* web/page.html, with the object that web/data.js describes. Long arrays are streamed. */
#include <string.h>

#include "analysis/noise.h"
#include "analysis/packages.h"
#include "base/alloc.h"
#include "base/base64.h"
#include "base/embed.h"
#include "output/findings.h"
#include "output/html_entries.h"
#include "output/html_source.h"
#include "output/script_json.h"
#include "output/writers.h"
#include "pprof/encode.h"
#include "symbol/markers.h"

EMBEDDED(flame_graph_page);
#define DATA_PLACEHOLDER "{PROFILE}"

static void write_names(FILE *out, struct call_tree *tree)
{
    fputs(",\n\"names\":[", out);
    for (uint32_t id = 0; id < tree->texts.count; id++)
        script_json_write(out, id ? "," : "", script_json_name(&tree->names[id], &tree->files));
    fputc(']', out);

    json_t *markers = json_array();
    for (uint32_t id = 1; id < tree->texts.count; id++)
        if (call_marker_parse(tree->names[id].text, &(struct call_marker){0}))
            json_array_append_new(markers, json_integer(id));
    script_json_write(out, ",\n\"callMarkers\":", markers);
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

static bool names_tell_files(const struct call_tree *tree)
{
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        if (call_tree_place(tree, id).file && !*tree->names[call_tree_node(tree, id)->name].file)
            return false;
    return true;
}

static void write_places(FILE *out, const struct call_tree *tree)
{
    if (!names_tell_files(tree)) {
        fputs(",\n\"nodeFiles\":[0", out);
        for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id))
            fprintf(out, ",%u", call_tree_place(tree, id).file);
        fputc(']', out);
    }
    if (tree->detail == DETAIL_LINE) {
        fputs(",\n\"nodeLines\":[0", out);
        for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id))
            fprintf(out, ",%u", call_tree_place(tree, id).line);
        fputc(']', out);
    }
    script_json_write_blobs(out, "files", &tree->files);
}

/* By file of the tree, the package that it is in. Adds to `names`. */
static void write_file_packages(FILE *out, const struct flame *flame, struct intern_table *names)
{
    const struct intern_table *files = &flame->tree.files;
    uint32_t *of_file = xcalloc(files->count, sizeof(*of_file));
    for (enum call_side side = 0; side < SIDE_COUNT && flame->profiles[side]; side++) {
        const struct symbols *symbols = flame->profiles[side]->symbols;
        if (!packages_can_be_told(symbols) || packages_are_foreign(flame->profiles[side]))
            continue;
        struct packages packages = packages_of(symbols);
        for (uint32_t id = symbol_sizes(symbols).functions - 1; id; id--) {
            const char *path = symbol_string(symbols, symbol_function(symbols, id)->file);
            const char *name = package_name(&packages, packages.of_function[id]);
            uint32_t file = intern_find(files, path, strlen(path));
            if (file && *name)
                of_file[file] = intern_blob(names, name, strlen(name));
        }
        packages_free(&packages);
    }
    fputs(",\n\"filePackages\":[0", out);
    for (uint32_t file = 1; file < files->count; file++)
        fprintf(out, ",%u", of_file[file]);
    fputc(']', out);
    free(of_file);
}

static void write_entries(FILE *out, const struct flame *flame, const uint32_t *positions)
{
    const struct profile *profile = flame->profiles[SIDE_AFTER];
    struct entry_calls *calls = NULL;
    if (!flame->profiles[SIDE_BEFORE] && profile_has_markers(profile)) {
        calls = xcalloc(profile->entries.count, sizeof(*calls));
        script_json_write(out, ",\n\"calls\":", html_calls(profile, calls));
    }
    struct entry_labels labels = {intern_table_of_blobs(), intern_table_of_blobs()};
    for (enum call_side side = 0; side < SIDE_COUNT && flame->profiles[side]; side++) {
        fprintf(out, ",\n\"%s\":", side == SIDE_BEFORE ? "before" : "after");
        html_write_entries(out, flame, side, positions, calls, &labels);
    }
    write_file_packages(out, flame, &labels.packages);
    script_json_write_blobs(out, "endpoints", &labels.endpoints);
    script_json_write_blobs(out, "packages", &labels.packages);
    json_t *slices = html_slices(flame);
    if (slices)
        script_json_write(out, ",\n\"slices\":", slices);
    intern_table_free(&labels.endpoints);
    intern_table_free(&labels.packages);
    free(calls);
}

static void write_noise(FILE *out, const struct flame *flame)
{
    struct noise noise = noise_between(flame->profiles[SIDE_BEFORE], flame->profiles[SIDE_AFTER],
                                       flame->before_scale);
    script_json_write(out, ",\n\"noise\":",
                      json_pack("{sf sf sf}", "before", noise.before, "after", noise.after,
                                "deviations", (double)NOISE_DEVIATIONS));
}

static void write_findings(FILE *out, const struct profile *profile)
{
    finding_list findings = findings_of(profile, NULL);
    script_json_write(out, ",\n\"findings\":", findings_json(&findings));
    findings_free(&findings);
}

/* NULL if `profile` is, or if its frames have no files to tell packages by. */
static struct profile *with_packages(const struct profile *profile)
{
    return profile && packages_can_be_told(profile->symbols) ? packages_label(profile) : NULL;
}

static void write_data(FILE *out, const struct profile *profile,
                       const struct output_options *options)
{
    struct profile *before = with_packages(options->before), *after = with_packages(profile);
    struct flame flame = flame_new(before ?: options->before, after ?: profile, options,
                                   options->embed_source ? DETAIL_LINE : DETAIL_FILE);
    const struct profile_info *info = &profile->info;
    script_json_write(out, "{\"version\":2,\"info\":",
                      json_pack("{ss ss sI ss ss sf}", "title", flame.title, "summary",
                                buffer_text(&flame.summary), "period", (json_int_t)info->period_ns,
                                "column", info->column.name, "unit", info->column.unit,
                                "beforeScale", flame.before_scale));
    write_names(out, &flame.tree);
    uint32_t *positions = write_nodes(out, &flame.tree);
    write_places(out, &flame.tree);
    write_entries(out, &flame, positions);
    if (options->before)
        write_noise(out, &flame);
    else
        write_findings(out, profile);
    if (options->embed_source)
        script_json_write(out, ",\n\"sources\":", html_source_files(profile));
    fputc('}', out);
    free(positions);
    flame_free(&flame);
    profile_free(before);
    profile_free(after);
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
    const char *placeholder = strstr(flame_graph_page, DATA_PLACEHOLDER);
    fwrite(flame_graph_page, 1, placeholder - flame_graph_page, out);
    write_data(out, profile, options);
    if (!options->before)
        write_profile(out, profile);
    fputs(placeholder + strlen(DATA_PLACEHOLDER), out);
}
