/* What the SVG and HTML flame graphs have in common. */
#pragma once

#include "output/call_tree.h"

struct flame {
    const struct profile *profiles[SIDE_COUNT]; /* SIDE_BEFORE's is NULL unless comparing */
    uint32_t *entry_nodes[SIDE_COUNT];
    double before_scale;
    struct call_tree tree;
    const char *title;
    struct buffer summary; /* "CPU time · 4.2 s · 416 samples at 99 Hz · ..." */
};

/* `before` may be NULL. */
struct flame flame_new(const struct profile *before, const struct profile *after,
                       const struct output_options *options, enum call_detail detail);
void flame_free(struct flame *flame);

/* "php", "internal", "native", "kernel", "marker" or "wait" */
const char *flame_kind_key(enum function_kind kind);
/* Appends the name without its namespace and folders, for a narrow frame. */
void flame_append_short_name(struct buffer *out, const struct call_name *name);
/* From 0 to 255, and equal for the functions of one file, so that they are drawn alike. */
unsigned flame_shade(const struct call_name *name);
