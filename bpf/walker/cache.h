/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The name cache. An address is not an identity, so every key starts from a prefix that proves
 * what it stands for:
 *
 *   opcache_prefix  one life of opcache's shared memory, in which nothing is freed
 *   request_prefix  one request, in which named functions, classes and interned strings stay
 *   content_prefix  no address at all: the key is made from the bytes themselves
 *
 * Any entry may be lost at any time. That costs some reads, or sends a name again.
 */
#pragma once

#include "bpf/walker/port.h"

/* Keeps keys of different kinds apart. */
enum key_kind {
    KEY_STRING = 1,
    KEY_FUNCTION,
    KEY_SCRIPT,
    KEY_ENDPOINT,
    KEY_RULE,
    KEY_FUNCTION_KEY
};

/* Keys made from content have a half of their own, which a stream of requests cannot flush. */
enum cache_half {
    BY_ADDRESS,
    BY_CONTENT
};

INLINE __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
    return hash ^ (hash >> 32);
}

INLINE int in_opcache(const struct walk *walk, __u64 address)
{
    return address - walk->process.opcache.start <
           walk->process.opcache.end - walk->process.opcache.start;
}

INLINE struct cache_bucket *cache_bucket(struct walk *walk, enum cache_half half, __u64 key)
{
    __u32 mask = walk->config.cache_mask;
    return port_bucket(walk, (key & mask) + half * (mask + 1));
}

/* 0 if the key is not there. */
INLINE __u64 cache_get(struct walk *walk, enum cache_half half, __u64 key)
{
    volatile struct cache_bucket *bucket = cache_bucket(walk, half, key);
    if (!bucket)
        return 0;
    __u64 value = bucket->entries[0].value;
    if ((bucket->entries[0].check ^ value) == key)
        return value;
    value = bucket->entries[1].value;
    return (bucket->entries[1].check ^ value) == key ? value : 0;
}

INLINE void load_bucket(struct walk *walk, __u64 key)
{
    const struct cache_bucket *bucket = cache_bucket(walk, BY_ADDRESS, key);
    if (bucket)
        LOAD(*bucket);
}

INLINE void cache_put(struct walk *walk, enum cache_half half, __u64 key, __u64 value)
{
    struct cache_bucket *bucket = cache_bucket(walk, half, key);
    if (!bucket)
        return;
    bucket->entries[1] = bucket->entries[0];
    bucket->entries[0] = (struct cache_entry){.check = key ^ value, .value = value};
}

/*
 * The key of a call site, whose value is its function and line. Included code runs from a
 * short-lived copy of its op_array, so there the opline alone must tell. Closure::call() makes such
 * copies too, so only in opcache can `func` do without it.
 */
INLINE __u64 site_key(const struct walk *walk, __u64 func, __u64 opline, __u32 call_info)
{
    __u64 prefix = walk->opcache_prefix;
    if (call_info & walk->engine.layout.call_code)
        return mix(prefix, opline);
    if (in_opcache(walk, func))
        opline &= walk->opline_mask;
    else
        prefix = walk->request_prefix;
    return mix(mix(prefix, func), opline);
}

INLINE __u64 string_key(const struct walk *walk, __u64 address)
{
    __u64 prefix = in_opcache(walk, address) ? walk->opcache_prefix : walk->request_prefix;
    return mix(prefix + KEY_STRING, address);
}

/* The site that was last seen in the frame at this address. Its `check` is the key itself. */
INLINE struct cache_entry *recent_site(struct walk *walk, __u64 frame)
{
    return &walk->recent_sites[frame / 64 % RECENT_SITES];
}

/* Each slot counts in a series of its own. */
INLINE __u32 new_id(struct walk *walk)
{
    __u32 id = ++walk->ids_made << (walk->config.id_shift & 31) | walk->slot;
    if (id < FIRST_ID) {
        walk->ids_made += FIRST_ID;
        id = walk->ids_made << (walk->config.id_shift & 31) | walk->slot;
    }
    return id;
}

/* Sends a definition, and only then remembers it as sent. Returns its id. */
INLINE __u32 define(struct walk *walk, __u64 key, void *record, __u32 size, __u32 *id)
{
    *id = new_id(walk);
    if (port_send(walk, record, size) != 0) {
        walk->result = WALK_RING_FULL;
        return ID_UNREADABLE;
    }
    cache_put(walk, BY_CONTENT, key, *id);
    return *id;
}

INLINE int is_missing(__u64 id)
{
    return (__u32)id == ID_UNREADABLE || (__u32)id == ID_INVALID;
}

/* Above the id in a string's value: it ends in '}', as only a closure's name does. */
#define STRING_NAMES_CLOSURE (1ULL << 32)
/* The same: it lives as long as the request. */
#define STRING_STAYS (1ULL << 33)
/* Above the id in a function's value: its opcodes live as long as the prefix of its key. */
#define FUNCTION_STAYS (1ULL << 32)
/* The same: from this bit up is the number of its rule. */
#define FUNCTION_RULE_SHIFT 56
