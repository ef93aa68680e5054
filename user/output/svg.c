/* A flame graph as a picture: no script, and nothing that an image viewer lacks. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "output/flame.h"
#include "output/writers.h"
#include "symbol/frames.h"

/* In pixels. */
#define PICTURE_WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (PICTURE_WIDTH - 2 * MARGIN)
#define GRAPH_TOP 80
#define ROW_HEIGHT 18
#define CHARACTER_WIDTH 6.7 /* of the 11 px monospace font */
#define NARROWEST_FRAME 0.25

/* Of the line under a frame that shows how much of its time was spent waiting. */
#define WAITING_COLOR "#2f7fe0"

/* A frame's colour lies between the two of its swatch. */
struct swatch {
    const char *label;
    unsigned from, to;
};

static const struct swatch kind_swatches[] = {
    [FUNCTION_PHP] = {"PHP", 0xf9a47f, 0xfad47d},
    [FUNCTION_INTERNAL] = {"built-in", 0x97d8a4, 0x8fdcc4},
    [FUNCTION_NATIVE] = {"native", 0xc3b2f2, 0xd6b4f0},
    [FUNCTION_KERNEL] = {"kernel", 0xf4a9cb, 0xf5abbb},
    [FUNCTION_MARKER] = {"label or note", 0xd5d8de, 0xd5d8de},
    [FUNCTION_WAIT] = {"waiting", 0x8fc2f7, 0x8fc2f7},
};
static const struct swatch grew = {"grew or new", 0xe4e5e9, 0xf87f72},
                           shrank = {"shrank or gone", 0xe4e5e9, 0x6cacf5};

struct picture {
    FILE *out;
    struct flame flame;
    int64_t *waiting_ns, *runnable_ns; /* by node */
    double pixels_per_ns;
    struct buffer text;
};

static unsigned mix(const struct swatch *swatch, double part)
{
    unsigned color = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = swatch->from >> shift & 0xff, to = swatch->to >> shift & 0xff;
        color |= (unsigned)lround(from + (to - from) * part) << shift;
    }
    return color;
}

static void print_escaped(FILE *out, const char *text, size_t size)
{
    for (const char *at = text; at < text + size; at++) {
        if (strchr("<>&", *at))
            fprintf(out, "&#%d;", *at);
        else
            putc(*at, out);
    }
}

/* The bytes in the first `columns` of `text`. East Asian characters and emoji take two. */
static size_t bytes_within(const char *text, int columns)
{
    size_t size = 0;
    for (; text[size]; size++) {
        unsigned char byte = text[size];
        columns -= byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80;
        if (columns < 0)
            break;
    }
    return size;
}

static void print_fitted(FILE *out, const char *text, int columns)
{
    bool fits = !text[bytes_within(text, columns)];
    print_escaped(out, text, bytes_within(text, fits ? columns : columns - 1));
    fputs(fits ? "" : "…", out);
}

static double before_ns(const struct picture *picture, const struct call_node *node)
{
    return (double)node->total_ns[SIDE_BEFORE] * picture->flame.before_scale;
}

/* Both runs give a frame width, so that one which is gone still shows. */
static double weight(const struct picture *picture, uint32_t id)
{
    const struct call_node *node = call_tree_node(&picture->flame.tree, id);
    return (double)node->total_ns[SIDE_AFTER] + before_ns(picture, node);
}

static bool is_visible(const struct picture *picture, uint32_t id)
{
    return weight(picture, id) * picture->pixels_per_ns >= NARROWEST_FRAME;
}

static unsigned frame_color(const struct picture *picture, const struct call_node *node)
{
    const struct call_name *name = &picture->flame.tree.names[node->name];
    if (!picture->flame.profiles[SIDE_BEFORE])
        return mix(&kind_swatches[name->kind], flame_shade(name) / 255.0);
    double before = before_ns(picture, node), after = (double)node->total_ns[SIDE_AFTER];
    return mix(after > before ? &grew : &shrank, fabs(after - before) / fmax(after, before));
}

static void print_tooltip(struct picture *picture, uint32_t id)
{
    const struct call_node *node = call_tree_node(&picture->flame.tree, id);
    const struct profile *profile = picture->flame.profiles[SIDE_AFTER];
    const char *name = picture->flame.tree.names[node->name].text;
    int64_t after = node->total_ns[SIDE_AFTER];
    double before = before_ns(picture, node);
    FILE *out = picture->out;

    fputs("<title>", out);
    print_escaped(out, name, strlen(name));
    fputc('\n', out);
    if (picture->flame.profiles[SIDE_BEFORE])
        fprintf(out, "%s → ", output_amount(profile, (int64_t)fmin(before, 0x1p62)).text);
    fprintf(out, "%s, ", output_amount_with_unit(profile, after).text);
    if (!picture->flame.profiles[SIDE_BEFORE])
        fprintf(out, "%.2f%%", output_percent(after, profile_total(profile)));
    else if (!after || !node->total_ns[SIDE_BEFORE])
        fputs(after ? "new" : "gone", out);
    else
        fprintf(out, "%+.1f%%", 100 * ((double)after - before) / before);
    if (picture->waiting_ns[id])
        fprintf(out, ", %s waiting",
                output_amount_with_unit(profile, picture->waiting_ns[id]).text);
    if (picture->runnable_ns[id])
        fprintf(out, ", %s waiting for a CPU",
                output_amount_with_unit(profile, picture->runnable_ns[id]).text);
    fputs("</title>", out);
}

static void print_rectangle(FILE *out, double x, unsigned y, double width, unsigned color)
{
    fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
            x, y, width, ROW_HEIGHT - 1, color);
}

static void print_frame(struct picture *picture, uint32_t id, double x)
{
    const struct call_node *node = call_tree_node(&picture->flame.tree, id);
    const struct call_name *name = &picture->flame.tree.names[node->name];
    double width = weight(picture, id) * picture->pixels_per_ns;
    unsigned y = GRAPH_TOP + node->depth * ROW_HEIGHT;
    width -= fmin(1, width / 4);
    FILE *out = picture->out;

    fputs("<g>", out);
    print_tooltip(picture, id);
    print_rectangle(out, x, y, width, frame_color(picture, node));
    if (picture->waiting_ns[id] && !picture->flame.profiles[SIDE_BEFORE]) {
        double part = width * (double)picture->waiting_ns[id] / weight(picture, id);
        fprintf(out, "<path d=\"M%.2f %u h%.2f v-3 H%.2f z\" fill=\"" WAITING_COLOR "\"/>", x,
                y + ROW_HEIGHT - 1, part, x);
    }
    int columns = (int)((width - 6) / CHARACTER_WIDTH);
    if (columns >= 3) {
        buffer_clear(&picture->text);
        flame_append_short_name(&picture->text, name);
        bool fits = !name->text[bytes_within(name->text, columns)];
        fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + 4, y + 12);
        print_fitted(out, fits ? name->text : buffer_text(&picture->text), columns);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void print_frames(struct picture *picture)
{
    const struct call_tree *tree = &picture->flame.tree;
    double *next_x_at_depth = xcalloc(tree->depth + 2, sizeof(double));
    next_x_at_depth[0] = MARGIN;
    uint32_t id = 0;
    do {
        double *next_x = &next_x_at_depth[call_tree_node(tree, id)->depth];
        if (is_visible(picture, id))
            print_frame(picture, id, *next_x);
        next_x[1] = *next_x;
        *next_x += weight(picture, id) * picture->pixels_per_ns;
        id = is_visible(picture, id) ? call_tree_next(tree, id) : call_tree_skip(tree, id);
    } while (id);
    free(next_x_at_depth);
}

static double print_swatch(FILE *out, double x, const struct swatch *swatch, double part)
{
    unsigned y = GRAPH_TOP - ROW_HEIGHT - 8;
    print_rectangle(out, x, y, ROW_HEIGHT - 1, mix(swatch, part));
    fprintf(out, "<text x=\"%.1f\" y=\"%u\">%s</text>\n", x + 22, y + 12, swatch->label);
    return x + 38 + CHARACTER_WIDTH * (double)strlen(swatch->label);
}

static void print_legend(const struct picture *picture)
{
    double x = MARGIN;
    if (picture->flame.profiles[SIDE_BEFORE]) {
        x = print_swatch(picture->out, x, &grew, 1);
        print_swatch(picture->out, x, &shrank, 1);
        return;
    }
    const struct call_tree *tree = &picture->flame.tree;
    bool used[COUNT_OF(kind_swatches)] = {0};
    for (uint32_t name = 1; name < tree->texts.count; name++)
        used[tree->names[name].kind] = true;
    for (size_t kind = 0; kind < COUNT_OF(kind_swatches); kind++)
        if (used[kind])
            x = print_swatch(picture->out, x, &kind_swatches[kind], 0.5);
}

static void print_heading(const struct picture *picture)
{
    const struct call_tree *tree = &picture->flame.tree;
    uint32_t depth = 0;
    for (uint32_t id = 0; id < tree->nodes.count; id++)
        if (is_visible(picture, id))
            depth = MAX(depth, call_tree_node(tree, id)->depth);
    unsigned height = GRAPH_TOP + (depth + 1) * ROW_HEIGHT + MARGIN;
    FILE *out = picture->out;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" "
            "font-size=\"11\" fill=\"#1b1d22\">\n"
            "<style>g:hover { opacity: 0.75 }</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            PICTURE_WIDTH, height, PICTURE_WIDTH, height);
    fprintf(out, "<text x=\"%d\" y=\"25\" font-size=\"15\" font-weight=\"bold\">", MARGIN);
    print_fitted(out, picture->flame.title, 125);
    fprintf(out, "</text>\n<text x=\"%d\" y=\"43\" fill=\"#5d6470\">%s</text>\n", MARGIN,
            buffer_text(&picture->flame.summary));
}

static int64_t *sum_waiting(const struct call_tree *tree, enum thread_state state)
{
    int64_t *waiting_ns = xcalloc(tree->nodes.count, sizeof(int64_t));
    for (uint32_t id = tree->nodes.count - 1; id; id--) {
        const struct call_node *node = call_tree_node(tree, id);
        if (tree->names[node->name].kind == FUNCTION_WAIT &&
            wait_frame_state(tree->names[node->name].text) == state)
            waiting_ns[id] += node->self_ns[SIDE_AFTER];
        waiting_ns[node->parent] += waiting_ns[id];
    }
    return waiting_ns;
}

void svg_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    struct picture picture = {.out = out,
                              .flame = flame_new(options->before, profile, options, DETAIL_NONE)};
    picture.waiting_ns = sum_waiting(&picture.flame.tree, THREAD_BLOCKED);
    picture.runnable_ns = sum_waiting(&picture.flame.tree, THREAD_RUNNABLE);
    bool empty = picture.flame.tree.nodes.count == 1;
    picture.pixels_per_ns = empty ? 0 : GRAPH_WIDTH / weight(&picture, 0);
    print_heading(&picture);
    if (empty) {
        fprintf(out, "<text x=\"%d\" y=\"%d\">This profile has no samples.</text>\n", MARGIN,
                GRAPH_TOP);
    } else {
        print_legend(&picture);
        print_frames(&picture);
    }
    fputs("</svg>\n", out);
    buffer_free(&picture.text);
    free(picture.waiting_ns);
    free(picture.runnable_ns);
    flame_free(&picture.flame);
}
