#include "base/intern.h"

#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"

#define BATCH 32
#define BUCKET_SLOTS 16 /* a cache line's worth */
#define BUCKET_LOAD 12  /* the table grows before the mean passes this */

static void *record_at(const struct intern_table *table, uint32_t id)
{
    return (char *)table->records + id * table->record_size;
}

static struct blob key_of(const struct intern_table *table, uint32_t id)
{
    if (table->key_size)
        return (struct blob){record_at(table, id), table->key_size};
    return *INTERNED(struct blob, *table, id);
}

static uint64_t hash_of(const struct intern_table *table, struct blob key)
{
    return XXH3_64bits_withSeed(key.bytes, key.size, table->seed);
}

/* An id needs only a slot's low bits. The rest hold hash bits, which spare a look at most keys. */
static uint32_t tag_of(const struct intern_table *table, uint64_t hash)
{
    return (uint32_t)(hash >> 32 & ~(table->slot_count - 1));
}

static uint32_t id_in(const struct intern_table *table, uint32_t slot)
{
    return (uint32_t)(slot & (table->slot_count - 1)) - 1;
}

/* Ids that were made together are mostly used together, so their keys start in nearby buckets. */
static size_t first_bucket(const struct intern_table *table, struct blob key, uint64_t hash)
{
    return table->starts_with_id ? *(const uint32_t *)key.bytes / BUCKET_LOAD : hash / BUCKET_SLOTS;
}

/* A full bucket is left by a stride of the key's own, so a crowd of keys makes no long run. */
static uint32_t *slot_at(const struct intern_table *table, size_t bucket, uint64_t hash,
                         size_t tries)
{
    bucket += tries / BUCKET_SLOTS * (hash >> 16 | 1);
    size_t slot = bucket * BUCKET_SLOTS + (hash + tries) % BUCKET_SLOTS;
    return &table->slots[slot & (table->slot_count - 1)];
}

static void grow_slots(struct intern_table *table)
{
    free(table->slots);
    table->slot_count = MAX(BUCKET_SLOTS, table->slot_count * 2);
    table->slots = xcalloc(table->slot_count, sizeof(*table->slots));
    /* In batches, so that the slots of a large table come from memory together. */
    for (uint32_t first = 0; first < table->count; first += MIN(BATCH, table->count - first)) {
        uint64_t hashes[BATCH];
        size_t buckets[BATCH];
        uint32_t count = MIN(BATCH, table->count - first);
        for (uint32_t i = 0; i < count; i++) {
            struct blob key = key_of(table, first + i);
            hashes[i] = hash_of(table, key);
            buckets[i] = first_bucket(table, key, hashes[i]);
            __builtin_prefetch(slot_at(table, buckets[i], hashes[i], 0));
        }
        for (uint32_t i = 0; i < count; i++) {
            size_t tries = 0;
            while (*slot_at(table, buckets[i], hashes[i], tries))
                tries++;
            *slot_at(table, buckets[i], hashes[i], tries) =
                tag_of(table, hashes[i]) | (first + i + 1);
        }
    }
}

static void append(struct intern_table *table, struct blob key)
{
    if (table->count == UINT32_MAX)
        out_of_memory();
    table->records =
        array_grow(table->records, &table->capacity, table->count + 1, table->record_size);
    void *record = record_at(table, table->count++);
    table->bytes +=
        table->record_size + 2 * sizeof(*table->slots) + (table->key_size ? 0 : key.size);
    if (table->key_size)
        memcpy(memset(record, 0, table->record_size), key.bytes, key.size);
    else
        *(struct blob *)record = (struct blob){xmemdup(key.bytes, key.size), key.size};
}

/* The key's slot, or the free one that it would get. */
static uint32_t *slot_of(const struct intern_table *table, struct blob key, uint64_t hash)
{
    size_t mask = table->slot_count - 1, bucket = first_bucket(table, key, hash);
    uint32_t tag = tag_of(table, hash);
    for (size_t tries = 0;; tries++) {
        uint32_t *slot = slot_at(table, bucket, hash, tries);
        if (!*slot)
            return slot;
        if ((*slot & ~mask) != tag)
            continue;
        struct blob found = key_of(table, id_in(table, *slot));
        if (found.size == key.size && !memcmp(found.bytes, key.bytes, key.size))
            return slot;
    }
}

uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size)
{
    struct blob key = {size ? bytes : "", size};
    uint32_t slot = *slot_of(table, key, hash_of(table, key));
    return slot ? id_in(table, slot) : 0;
}

uint32_t intern_blob(struct intern_table *table, const void *bytes, size_t size)
{
    struct blob key = {size ? bytes : "", size};
    if (table->count >= table->slot_count / BUCKET_SLOTS * BUCKET_LOAD)
        grow_slots(table);
    uint64_t hash = hash_of(table, key);
    uint32_t *slot = slot_of(table, key, hash);
    if (!*slot) {
        append(table, key);
        *slot = tag_of(table, hash) | table->count;
    }
    return id_in(table, *slot);
}

uint32_t intern_record(struct intern_table *table, const void *key)
{
    return intern_blob(table, key, table->key_size);
}

static struct intern_table new_table(size_t record_size, size_t key_size, bool starts_with_id)
{
    /* Targets choose the names, so they must not know which ones collide. */
    struct intern_table table = {.record_size = record_size,
                                 .key_size = key_size,
                                 .starts_with_id = starts_with_id,
                                 .seed = clock_now_ns()};
    void *zeros = xcalloc(1, record_size);
    intern_record(&table, zeros);
    free(zeros);
    return table;
}

struct intern_table intern_table_of_records(size_t record_size, size_t key_size)
{
    return new_table(record_size, key_size, false);
}

struct intern_table intern_table_of_children(size_t record_size, size_t key_size)
{
    return new_table(record_size, key_size, true);
}

struct intern_table intern_table_of_blobs(void)
{
    return intern_table_of_records(sizeof(struct blob), 0);
}

void intern_table_free(struct intern_table *table)
{
    for (uint32_t id = 0; !table->key_size && id < table->count; id++)
        free((void *)key_of(table, id).bytes);
    free(table->records);
    free(table->slots);
    *table = (struct intern_table){0};
}
