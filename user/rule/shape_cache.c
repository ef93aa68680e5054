#include "rule/shape_cache.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

#define LONG_TEXT_BYTES 512
#define PARTS_OF_A_CPU 4
#define MAX_AHEAD_NS (2 * NS_PER_S)

void shape_cache_append(struct shape_cache *cache, struct buffer *out, enum shape shape,
                        const struct raw_text *text)
{
    cache->seed = cache->seed ?: (uint64_t)arc4random() << 32 | arc4random();
    uint64_t variant = (shape * DIALECTS + text->dialect) * 2 + text->is_cut;
    uint64_t key = XXH3_64bits_withSeed(text->bytes, text->size, cache->seed + variant);
    struct cached_shape *entry = &cache->entries[key % CACHED_SHAPES];
    if (entry->shape && entry->key == key) {
        buffer_append_text(out, entry->shape);
        return;
    }
    bool is_long = text->size > LONG_TEXT_BYTES;
    int64_t now_ns = is_long ? clock_now_ns() : 0, used_ns = is_long ? clock_thread_cpu_ns() : 0;
    if (is_long && cache->busy_until_ns > now_ns + MAX_AHEAD_NS)
        return;
    size_t start = out->size;
    struct buffer bytes = {0};
    shape_append(&bytes, shape, text);
    text_append_clean(out, buffer_text(&bytes), bytes.size); /* or a NUL would end it */
    buffer_free(&bytes);
    if (is_long)
        cache->busy_until_ns =
            MAX(cache->busy_until_ns, now_ns) + PARTS_OF_A_CPU * (clock_thread_cpu_ns() - used_ns);
    free(entry->shape);
    *entry = (struct cached_shape){.key = key, .shape = xstrdup(buffer_text(out) + start)};
}

void shape_cache_free(struct shape_cache *cache)
{
    for (size_t i = 0; i < CACHED_SHAPES; i++)
        free(cache->entries[i].shape);
}
