// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Where each server keeps the URI that the client asked for. PHP's own is the script's name. */
#include "bpf/walker/port.h"

#define MAX_FASTCGI_COLLISIONS 8
#define MAX_SEARCH_STEPS 512

/* "REQUEST_" and "URI", as little-endian words. */
#define URI_HEAD 0x5f54534555514552ULL
#define URI_TAIL 0x495255U

/* The start of struct lsapi_req_header, of LiteSpeed's protocol. */
struct litespeed_request {
    __u16 magic;
    __u8 type, endian;
    __u32 size, header_size, body_size;
    __u32 script_file, script_name, query, method; /* offsets from here */
    __u32 counts[3];
};
#define LITESPEED_MAGIC ('L' | 'S' << 8)

INLINE int names_the_uri(struct walk *walk, __u64 name, __u32 next_byte)
{
    return read_struct(walk, walk->func, sizeof("REQUEST_URI"), name) &&
           walk->func[0] == URI_HEAD && (__u32)walk->func[1] == (URI_TAIL | next_byte << 24);
}

GLOBAL __u64 walk_fastcgi_uri(walk_handle handle, __u64 request)
{
    struct walk *walk = port_walk(handle);
    if (!walk || walk->engine.layout.fcgi_hash_table == ABSENT)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    __u32 size = larger(layout->fcgi_bucket_next, layout->fcgi_bucket_val) + 8;
    __u64 bucket =
        read_word(walk, request + layout->fcgi_hash_table + 8ULL * layout->fcgi_request_uri_slot);
    NO_UNROLL
    for (int i = 0; i < MAX_FASTCGI_COLLISIONS && bucket; i++) {
        if (!read_struct(walk, walk->scratch, size, bucket))
            return 0;
        if (field32(walk->scratch, layout->fcgi_bucket_var_len) == sizeof("REQUEST_URI") - 1 &&
            names_the_uri(walk, field64(walk->scratch, layout->fcgi_bucket_var), 0))
            return field64(walk->scratch, layout->fcgi_bucket_val);
        bucket = field64(walk->scratch, layout->fcgi_bucket_next);
    }
    return 0;
}

/* The steps below move walk.cursor on. Each returns what is sought, SEARCH_ON, or 0 to give up. */
#define SEARCH_ON 1

INLINE __u64 try_cgi_variable(struct walk *walk)
{
    __u64 variable = read_word(walk, walk->cursor);
    walk->cursor += 8;
    if (!variable)
        return 0;
    return names_the_uri(walk, variable, '=') ? variable + sizeof("REQUEST_URI") : SEARCH_ON;
}

INLINE __u64 try_litespeed_start(struct walk *walk, __u64 script_name)
{
    const struct litespeed_request *request = (const struct litespeed_request *)walk->scratch;
    __u64 start = walk->cursor;
    walk->cursor -= 16; /* it is from malloc() */
    if (port_read(walk, walk->scratch, sizeof(*request), start) != 0)
        return 0;
    return request->magic == LITESPEED_MAGIC && start + request->script_name == script_name
               ? start
               : SEARCH_ON;
}

/* Two big-endian sizes, then a name and a value with their NULs. Two zeros end a list. */
INLINE __u64 try_litespeed_variable(struct walk *walk, __u64 end)
{
    __u32 sizes = __builtin_bswap32((__u32)read_word(walk, walk->cursor));
    __u64 name = walk->cursor + 4;
    walk->cursor = name + (sizes >> 16) + (sizes & 0xffff);
    if (walk->cursor > end)
        return 0;
    return sizes >> 16 == sizeof("REQUEST_URI") && names_the_uri(walk, name, 0)
               ? name + sizeof("REQUEST_URI")
               : SEARCH_ON;
}

enum search {
    CGI_VARIABLE,
    LITESPEED_START,
    LITESPEED_VARIABLE
};

GLOBAL __u64 walk_search_step(walk_handle handle, __u32 search, __u64 argument)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    if (search == CGI_VARIABLE)
        return try_cgi_variable(walk);
    return search == LITESPEED_START ? try_litespeed_start(walk, argument)
                                     : try_litespeed_variable(walk, argument);
}

GLOBAL __u64 walk_search(walk_handle handle, __u32 search, __u64 argument)
{
    __u64 found = SEARCH_ON;
    NO_UNROLL
    for (int i = 0; i < MAX_SEARCH_STEPS && found == SEARCH_ON; i++)
        found = walk_search_step(handle, search, argument);
    return found == SEARCH_ON ? 0 : found;
}

GLOBAL __u64 walk_cgi_uri(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    /* A program's stack starts with argc, argv, a null, and the environment. */
    walk->cursor = walk->process.lineage + 8 * (read_word(walk, walk->process.lineage) + 2);
    return walk_search(handle, CGI_VARIABLE, 0);
}

/* The script's name lies in the server's packet, whose header says where. */
GLOBAL __u64 walk_litespeed_uri(walk_handle handle, __u64 script_name)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    walk->cursor = script_name & ~15ULL;
    __u64 start = walk_search(handle, LITESPEED_START, script_name);
    if (!start)
        return 0;
    walk->cursor = start + sizeof(struct litespeed_request);
    return walk_search(handle, LITESPEED_VARIABLE,
                       start + ((const struct litespeed_request *)walk->scratch)->size);
}
