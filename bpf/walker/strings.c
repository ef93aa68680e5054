// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Strings to ids. */
#include "bpf/walker/cache.h"

/* Hashing a byte costs about this many times as much as copying it. */
#define HASH_COST 4
#define READ_AHEAD 96

GLOBAL __u64 walk_text_id(walk_handle handle, __u32 text_size)
{
    struct walk *walk = port_walk(handle);
    __u64 size = text_size;
    OPAQUE(size);
    if (!walk || size > MAX_STRING)
        return ID_INVALID;

    /* Zend's own hash may be unset, and is too weak to stand for the text. */
    const __u64 *words = walk->string_words + 1;
    __u64 key = mix(walk->content_prefix, size);
    /* By pairs, as the verifier follows each round of the loop. */
    __u64 pairs = size / 16;
    OPAQUE(pairs);
    NO_UNROLL
    for (__u64 i = 0; i < pairs && i < MAX_STRING / 16; i++)
        key = mix(mix(key, words[2 * i]), words[2 * i + 1]);
    if (size & 8)
        key = mix(key, words[size / 16 * 2]);
    key = mix(key, words[size / 8] & ((1ULL << (size % 8 * 8)) - 1));

    __u64 id = cache_get(walk, BY_CONTENT, key);
    if (id)
        return id;
    walk->string.type = RECORD_STRING;
    walk->string.size = size;
    return define(walk, key, &walk->string, __builtin_offsetof(struct string_record, text) + size,
                  &walk->string.id);
}

GLOBAL __u64 walk_string_id(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !address)
        return ID_NONE;
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 key = string_key(walk, address);
    __u64 value = cache_get(walk, BY_ADDRESS, key);
    if (value)
        return value;

    /* One read takes most strings whole: header first, so that the text lands in its record. */
    __u64 header_size = layout->string_val & ~7U;
    OPAQUE(header_size);
    /* Older verifiers lose the bounds of a number that is taken from a pointer. */
    const __u64 room = sizeof(walk->string_header) + __builtin_offsetof(struct string_record, text);
    __u64 gap = room - header_size;
    OPAQUE(gap);
    if (header_size > sizeof(walk->string_header) || gap > room)
        return ID_INVALID;
    __u64 *header = (__u64 *)((char *)walk->string_header + gap);
    int read_ahead = port_read(walk, header, header_size + READ_AHEAD, address) == 0;
    if (!read_ahead && !read_target(walk, header, header_size, address))
        return ID_UNREADABLE;
    __u32 type_info = field32(header, layout->string_type_info);
    __u64 size = field64(header, layout->string_len);
    if ((type_info & layout->string_type_mask) != layout->string_type || size >> 31)
        return ID_INVALID;
    int whole = size <= MAX_STRING;
    if (!whole)
        size = MAX_STRING;
    OPAQUE(size);
    walk->bytes_left -= HASH_COST * (__s32)size;
    if (size > MAX_STRING || walk->bytes_left < 0)
        return ID_UNREADABLE;
    if (!(read_ahead && size < READ_AHEAD) &&
        !read_target(walk, walk->string.text, size + 1, address + layout->string_val))
        return ID_UNREADABLE;
    if (whole && walk->string.text[size])
        return ID_INVALID;

    value = walk_text_id(handle, size);
    if (is_missing(value))
        return value;
    if (walk->string.text[(size - 1) & (MAX_STRING - 1)] == '}')
        value |= STRING_NAMES_CLOSURE;
    if (in_opcache(walk, address) || (type_info & layout->string_interned)) {
        value |= STRING_STAYS;
        cache_put(walk, BY_ADDRESS, key, value);
    }
    return value;
}
