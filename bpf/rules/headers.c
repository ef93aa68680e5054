// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The two headers that tie a request to a trace. No other header's value is read. */
#include "bpf/rules/facts.h"

#define MAX_FASTCGI_COLLISIONS 8
#define MAX_APACHE_HEADERS 128
#define MAX_RESPONSE_HEADERS 32

/* As little-endian words. */
#define WORD(a, b, c, d, e, f, g, h)                                                               \
    ((__u64)((a) | (b) << 8 | (c) << 16 | (d) << 24) |                                             \
     (__u64)((e) | (f) << 8 | (g) << 16 | (h) << 24) << 32)

/* The start of APR's apr_array_header_t, and one apr_table_entry_t. */
struct apache_table {
    __u64 pool;
    __u32 entry_size, count, room;
    __u64 entries;
};

struct apache_header {
    __u64 name, value, checksum;
};

/* Reads a name of up to 23 bytes into walk.func, in lower case and padded with spaces. */
INLINE void read_name(struct walk *walk, __u64 address)
{
    walk->func[0] = walk->func[1] = walk->func[2] = 0;
    port_read_text(walk, walk->func, 3 * sizeof(__u64), address);
    for (int i = 0; i < 3; i++)
        walk->func[i] |= ANY_CASE;
}

GLOBAL int walk_is_header(walk_handle handle, __u64 name, __u32 fact, __u32 is_variable)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    read_name(walk, name);
    __u64 first = WORD('t', 'r', 'a', 'c', 'e', 'p', 'a', 'r');
    __u64 second = WORD('e', 'n', 't', 0, 0, 0, 0, 0), third = 0;
    if (is_variable && fact == FACT_TRACE_PARENT) {
        first = WORD('H', 'T', 'T', 'P', '_', 'T', 'R', 'A');
        second = WORD('C', 'E', 'P', 'A', 'R', 'E', 'N', 'T');
    } else if (is_variable) {
        first = WORD('H', 'T', 'T', 'P', '_', 'X', '_', 'R');
        second = WORD('E', 'Q', 'U', 'E', 'S', 'T', '_', 'I');
        third = 'D';
    } else if (fact == FACT_REQUEST_ID) {
        first = WORD('x', '-', 'r', 'e', 'q', 'u', 'e', 's');
        second = WORD('t', '-', 'i', 'd', 0, 0, 0, 0);
    }
    return walk->func[0] == (first | ANY_CASE) && walk->func[1] == (second | ANY_CASE) &&
           walk->func[2] == (third | ANY_CASE);
}

INLINE __u64 find_fastcgi_header(walk_handle handle, struct walk *walk, __u64 request, __u32 slot,
                                 __u32 fact)
{
    const struct zend_layout *layout = &walk->engine.layout;
    if (layout->fcgi_hash_table == ABSENT || slot == ABSENT)
        return 0;
    __u64 bucket = read_word(walk, request + layout->fcgi_hash_table + 8ULL * slot);
    NO_UNROLL
    for (int i = 0; i < MAX_FASTCGI_COLLISIONS && bucket; i++) {
        if (walk_is_header(handle, read_word(walk, bucket + layout->fcgi_bucket_var), fact, 1))
            return read_word(walk, bucket + layout->fcgi_bucket_val);
        bucket = read_word(walk, bucket + layout->fcgi_bucket_next);
    }
    return 0;
}

INLINE __u64 find_apache_header(walk_handle handle, struct walk *walk, __u64 headers, __u32 fact)
{
    const struct apache_table *table = (const struct apache_table *)walk->scratch;
    if (!headers || !read_struct(walk, walk->scratch, sizeof(*table), headers) ||
        table->entry_size != sizeof(struct apache_header))
        return 0;
    NO_UNROLL
    for (__u64 i = 0; i < MAX_APACHE_HEADERS && i < table->count; i++) {
        __u64 header = table->entries + i * sizeof(struct apache_header);
        if (walk_is_header(handle, read_word(walk, header), fact, 0))
            return read_word(walk, header + __builtin_offsetof(struct apache_header, value));
    }
    return 0;
}

GLOBAL __u64 walk_find_header(walk_handle handle, __u64 context, __u32 fact)
{
    struct walk *walk = port_walk(handle);
    const struct value_layout *layout = walk ? port_value_layout(walk) : 0;
    if (!layout || context < PAGE_BYTES) /* plain CGI has a 1 there */
        return 0;
    if (walk->engine.server == SERVER_FASTCGI)
        return find_fastcgi_header(handle, walk, context,
                                   fact == FACT_TRACE_PARENT ? layout->fcgi_traceparent_slot
                                                             : layout->fcgi_request_id_slot,
                                   fact);
    if (walk->engine.server != SERVER_APACHE)
        return 0;
    __u64 request = read_field(walk, context, walk->engine.layout.apache_context_request);
    return find_apache_header(handle, walk,
                              read_field(walk, request, layout->apache_request_headers), fact);
}

GLOBAL int walk_headers(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
    __u64 context = read_field(walk, sapi, walk->engine.layout.sg_server_context);
    NO_UNROLL
    for (__u32 fact = FACT_TRACE_PARENT; fact <= FACT_REQUEST_ID; fact++) {
        __u64 text = walk_find_header(handle, context, fact);
        if (text)
            walk_put_fact(handle, fact, ZVAL_C_STRING, text);
    }
    return 0;
}

/* A FastCGI script may give its status in a header, of which PHP itself takes no notice. */
GLOBAL int walk_status_header(walk_handle handle, __u64 element)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return 0;
    const __u8 *text = (const __u8 *)walk->func;
    NO_UNROLL
    for (int i = 0; i < MAX_RESPONSE_HEADERS && element; i++) {
        /* A list's element: the next one, the one before, and the header's text. */
        if (!read_struct(walk, walk->scratch, 3 * sizeof(__u64), element))
            return 0;
        element = walk->scratch[0];
        read_name(walk, walk->scratch[2]);
        if (walk->func[0] << 8 == WORD(0, 's', 't', 'a', 't', 'u', 's', ':')) {
            text += sizeof("status:") - (text[sizeof("status:") - 1] != ' ');
            return (text[0] - '0') * 100 + (text[1] - '0') * 10 + text[2] - '0';
        }
    }
    return 0;
}
