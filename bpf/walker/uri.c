// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A query may hold secrets. Only the keys that the user named leave the kernel. */
#include "bpf/walker/cache.h"

#define MAX_URI_BYTES 2048
#define BYTES_PER_BATCH 64

/* Returns the entry of walk.query_keys, or 0. */
INLINE __u64 find_key(const struct walk *walk, __u64 hash)
{
    __u64 found = 0;
    for (int i = 0; i < MAX_QUERY_KEYS; i++) {
        __u64 key = walk->query_keys.keys[i];
        __u64 differs = (key ^ hash) >> 1;
        /* With no branch, the verifier has one path here and not thousands. */
        OPAQUE(differs);
        found |= key & ((__s64)(differs - 1) >> 63);
    }
    return found;
}

INLINE void put_byte(struct walk *walk, char byte)
{
    walk->string.text[walk->uri.written++ & (MAX_URI_BYTES - 1)] = byte;
}

/* Takes one byte, and moves what is kept to the front: "/path?key=value?key". */
GLOBAL int walk_uri_byte(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 1;
    struct uri_filter *uri = &walk->uri;
    __u8 byte = walk->string.text[uri->read++ & (MAX_URI_BYTES - 1)];
    int is_end = !byte || (uri->part != URI_PATH && (byte == ' ' || byte == '#'));
    int starts_key = byte == (uri->part == URI_PATH ? '?' : '&');
    if (uri->part == URI_KEY && (is_end || starts_key || byte == '=')) {
        __u64 key = find_key(walk, uri->hash);
        uri->kept = uri->written = key ? uri->written : uri->kept;
        uri->part = key & QUERY_KEEPS_VALUE ? URI_VALUE : URI_SKIPPED;
    }
    if (starts_key) {
        uri->part = URI_KEY;
        uri->hash = 1;
        put_byte(walk, '?');
        return !(walk->config.flags & CONFIG_QUERY);
    }
    if (byte == '?' && uri->part == URI_VALUE)
        uri->part = URI_SKIPPED;
    if (is_end || uri->part == URI_SKIPPED)
        return is_end;
    put_byte(walk, (char)byte);
    if (uri->part == URI_KEY)
        uri->hash = QUERY_KEY_HASH(uri->hash, byte);
    else
        uri->kept = uri->written;
    /* One byte more than a path may have tells that it was cut. */
    return uri->part == URI_PATH && uri->kept > MAX_PATH_BYTES;
}

GLOBAL int walk_uri_batch(walk_handle handle)
{
    NO_UNROLL
    for (int i = 0; i < BYTES_PER_BATCH; i++)
        if (walk_uri_byte(handle))
            return 1;
    return 0;
}

GLOBAL __u64 walk_uri_id(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !address || port_read_text(walk, walk->string.text, MAX_URI_BYTES, address) <= 1)
        return ID_NONE;
    /* The limit must not make one key of the start of another. */
    walk->string.text[MAX_URI_BYTES - 1] = '~';
    walk->uri = (struct uri_filter){.part = URI_PATH};
    NO_UNROLL
    for (int i = 0; i < MAX_URI_BYTES / BYTES_PER_BATCH && !walk_uri_batch(handle); i++)
        continue;
    __u64 id = walk_text_id(handle, walk->uri.kept);
    return is_missing(id) ? ID_NONE : id;
}
