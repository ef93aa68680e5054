// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which rule a function has. This is asked once for each name. */
#include "bpf/rules/values.h"

#define TOO_LONG 1 /* as a hash that no rule has */

/* 0 if it cannot be read. */
GLOBAL __u64 walk_name_hash(walk_handle handle, __u64 string)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    __u64 size = read_field(walk, string, walk->engine.layout.string_len);
    OPAQUE(size);
    if (size > MAX_RULE_NAME_BYTES)
        return TOO_LONG;
    walk->scratch[size / 8] = 0;
    if (!size || !read_struct(walk, walk->scratch, size, string + walk->engine.layout.string_val))
        return 0;
    __u64 hash = size, words = size / 8;
    OPAQUE(words);
    NO_UNROLL
    for (__u32 i = 0; i <= MAX_RULE_NAME_BYTES / 8 && i <= words; i++)
        hash = NAME_HASH(hash, walk->scratch[i]);
    return hash;
}

GLOBAL int walk_find_rule(walk_handle handle, __u64 name, __u64 class)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    __u64 name_hash = walk_name_hash(handle, name), class_hash = 0;
    if (class)
        class_hash =
            walk_name_hash(handle, read_field(walk, class, walk->engine.layout.class_name));
    if (!name_hash || (class && !class_hash))
        return 0;
    return (int)port_rule_number(walk, FUNCTION_KEY(class_hash, name_hash)) + 1;
}
