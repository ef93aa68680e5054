// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The script and the endpoint of the request that a thread serves. */
#include "bpf/walker/cache.h"

#define MAX_PATH_BYTES 256
#define NO_ENDPOINT ((__u64)ID_INVALID << 32) /* no path, yet not 0, so that it can be cached */
#define MAX_FASTCGI_COLLISIONS 8

GLOBAL __u64 walk_c_string_id(walk_handle handle, __u64 address, __u32 cut_query)
{
    struct walk *walk = port_walk(handle);
    if (!walk || !address)
        return ID_NONE;
    long size =
        port_read_text(walk, walk->string.text, cut_query ? MAX_PATH_BYTES : MAX_STRING, address);
    if (size <= 1)
        return ID_NONE;
    walk->string.size = size - 1;
    /* A query may hold secrets, so it never leaves the kernel. */
    if (cut_query) {
        NO_UNROLL
        for (__u32 i = 0; i < MAX_PATH_BYTES; i++) {
            char byte = walk->string.text[i];
            if (byte == '?' || !byte) {
                walk->string.size = i;
                break;
            }
        }
    }
    __u64 id = walk_text_id(handle, *(volatile __u16 *)&walk->string.size);
    return is_missing(id) ? ID_NONE : id;
}

/* FPM's request_uri is the script's name. The real path is among the FastCGI parameters. */
GLOBAL __u64 walk_fastcgi_uri(walk_handle handle, __u64 request)
{
    struct walk *walk = port_walk(handle);
    if (!walk || walk->engine.layout.fcgi_hash_table == ABSENT)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    /* "REQUEST_" and "URI" with its NUL, as little-endian words. */
    const __u64 head = 0x5f54534555514552ULL;
    const __u32 tail = 0x00495255;
    __u32 size = larger(layout->fcgi_bucket_next, layout->fcgi_bucket_val) + 8;
    __u64 bucket =
        read_word(walk, request + layout->fcgi_hash_table + 8ULL * layout->fcgi_request_uri_slot);
    NO_UNROLL
    for (int i = 0; i < MAX_FASTCGI_COLLISIONS && bucket; i++) {
        if (!read_struct(walk, walk->scratch, size, bucket))
            return 0;
        if (field32(walk->scratch, layout->fcgi_bucket_var_len) == sizeof("REQUEST_URI") - 1 &&
            read_struct(walk, walk->func, sizeof("REQUEST_URI"),
                        field64(walk->scratch, layout->fcgi_bucket_var)) &&
            walk->func[0] == head && (__u32)walk->func[1] == tail)
            return field64(walk->scratch, layout->fcgi_bucket_val);
        bucket = field64(walk->scratch, layout->fcgi_bucket_next);
    }
    return 0;
}

/* The method's id above the path's. */
INLINE __u64 read_endpoint(walk_handle handle, struct walk *walk, __u64 sapi)
{
    const struct zend_layout *layout = &walk->engine.layout;
    __u64 context = read_word(walk, sapi + layout->sg_server_context);
    __u64 method = read_word(walk, sapi + layout->sg_request_method);
    if (!context || !method)
        return 0;
    __u64 path;
    if (walk->engine.server == SERVER_FASTCGI) {
        path = walk_fastcgi_uri(handle, context);
    } else if (walk->engine.server == SERVER_APACHE) {
        if (layout->apache_request_line == ABSENT)
            return 0;
        /* Unlike the URI, the request line survives a rewrite to a front controller. */
        __u64 request = read_word(walk, context + layout->apache_context_request);
        path = read_word(walk, request + layout->apache_request_line);
        method = 0;
    } else {
        path = read_word(walk, sapi + layout->sg_request_uri);
    }
    __u64 path_id = walk_c_string_id(handle, path, 1);
    return path_id ? walk_c_string_id(handle, method, 1) << 32 | path_id : 0;
}

GLOBAL int walk_request(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    struct sample_header *header = &walk->sample.header;
    /* Between requests, these pointers are left over from the last one. */
    if (!header->frame_count && !header->request_time)
        return WALK_DONE;
    __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
    if (!sapi)
        return WALK_DONE;

    if (walk->config.flags & CONFIG_SCRIPT) {
        __u64 key = mix(walk->request_prefix, KEY_SCRIPT);
        header->script = cache_get(walk, BY_ADDRESS, key);
        if (!header->script && header->frame_count) {
            __u64 path = read_word(walk, sapi + walk->engine.layout.sg_path_translated);
            header->script = walk_c_string_id(handle, path, 0);
            cache_put(walk, BY_ADDRESS, key, header->script);
        }
    }
    if (walk->config.flags & CONFIG_ENDPOINT) {
        __u64 key = mix(walk->request_prefix, KEY_ENDPOINT);
        __u64 endpoint = cache_get(walk, BY_ADDRESS, key);
        if (!endpoint) {
            endpoint = read_endpoint(handle, walk, sapi);
            if (!endpoint && header->frame_count && !header->fault_address)
                endpoint = NO_ENDPOINT;
            if (endpoint && walk->result == WALK_DONE)
                cache_put(walk, BY_ADDRESS, key, endpoint);
        }
        header->method = endpoint == NO_ENDPOINT ? ID_NONE : endpoint >> 32;
        header->path = endpoint;
    }
    return (int)walk->result;
}
