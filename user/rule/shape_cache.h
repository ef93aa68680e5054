/* Shapes by the hash of their text. Most texts come again and again, and long ones are costly. */
#pragma once

#include <stdint.h>

#include "rule/shape.h"

#define CACHED_SHAPES 2048

/* A zeroed one is empty. */
struct shape_cache {
    struct cached_shape {
        uint64_t key;
        char *shape;
    } entries[CACHED_SHAPES];
    uint64_t seed;
    int64_t busy_until_ns;
};

/* As shape_append(), but clean text. New long texts get a quarter of a CPU at most, and past that
 * no shape. */
void shape_cache_append(struct shape_cache *cache, struct buffer *out, enum shape shape,
                        const struct raw_text *text);
void shape_cache_free(struct shape_cache *cache);
