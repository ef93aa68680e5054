/*
 * Gives each distinct record a dense id. A profile holds millions of 8-byte records, to which this
 * adds 5 to 11 bytes each, where a uthash handle and its allocation add over 70.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A key of any length. The table owns a copy of its bytes, which never moves and ends in a NUL. */
struct blob {
    const void *bytes;
    size_t size;
};

struct intern_table {
    void *records; /* by id; record 0 is all zeros, or the empty blob */
    uint32_t count;
    bool starts_with_id; /* each key does */
    size_t capacity, record_size;
    size_t key_size; /* 0: the records are blobs */
    uint32_t *slots; /* id + 1 below some bits of its hash, or 0 if free */
    size_t slot_count;
    uint64_t seed;
    size_t bytes; /* about what its records take */
};

/* A record's key is its first `key_size` bytes; the rest starts as zeros and is the caller's. */
struct intern_table intern_table_of_records(size_t record_size, size_t key_size);
/* The same, and quicker when large, for keys that start with the uint32_t id of their parent. */
struct intern_table intern_table_of_children(size_t record_size, size_t key_size);
struct intern_table intern_table_of_blobs(void);
void intern_table_free(struct intern_table *table);

/* A new key gets the id that `count` had. */
uint32_t intern_record(struct intern_table *table, const void *key);
uint32_t intern_blob(struct intern_table *table, const void *bytes, size_t size);

/* Adds nothing: returns 0 for a new key. */
uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size);

#define INTERNED(type, table, id) (&((type *)(table).records)[id])
