// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The script and the endpoint of the request that a thread serves. */
#include "bpf/walker/cache.h"

#define NO_ENDPOINT ((__u64)ID_INVALID << 32) /* no path, yet not 0, so that it can be cached */
#define PLAIN_CGI 1                           /* in place of a FastCGI request */

GLOBAL __u64 walk_c_string_id(walk_handle handle, __u64 address)
{
    struct walk *walk = port_walk(handle);
    long size = walk && address ? port_read_text(walk, walk->string.text, MAX_STRING, address) : 0;
    __u64 id = size > 1 ? walk_text_id(handle, size - 1) : ID_NONE;
    return is_missing(id) ? ID_NONE : id;
}

/* For a thread with no frame: SAMPLE_BEFORE_SCRIPT, SAMPLE_AFTER_SCRIPT, or 0 between requests. */
GLOBAL int walk_phase(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    __u64 sapi = walk ? global_address(handle, walk, walk->engine.sapi_globals) : 0;
    if (!sapi || !walk->engine.sapi_started)
        return 0;
    const struct zend_layout *layout = &walk->engine.layout;
    int is_served = read_word(walk, sapi + layout->sg_server_context) != 0;
    int has_script = read_word(walk, sapi + layout->sg_path_translated) != 0;
    /* Each server clears one of the two between requests. */
    if (!read_byte(walk, sapi + walk->engine.sapi_started))
        return is_served && has_script ? SAMPLE_BEFORE_SCRIPT : 0;
    if (!is_served && !has_script)
        return 0; /* a host's own thread, which embeds PHP */
    /* The cli counts its script as included early, but its VM stack is new and so still empty. */
    __u64 first_frame = walk->vm_stack + VM_STACK_HEADER;
    int has_run =
        walk->has_included && (is_served || read_word(walk, first_frame + layout->frame_func));
    return has_run ? SAMPLE_AFTER_SCRIPT : SAMPLE_BEFORE_SCRIPT;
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
    __u64 script_name = read_word(walk, sapi + layout->sg_request_uri);
    if (walk->engine.server == SERVER_FASTCGI && context == PLAIN_CGI) {
        path = walk_cgi_uri(handle) ?: script_name; /* CGI's standard has no REQUEST_URI */
    } else if (walk->engine.server == SERVER_FASTCGI) {
        path = walk_fastcgi_uri(handle, context);
    } else if (walk->engine.server == SERVER_LITESPEED) {
        path = walk_litespeed_uri(handle, script_name);
    } else if (walk->engine.server == SERVER_APACHE) {
        if (layout->apache_request_line == ABSENT)
            return 0;
        /* Unlike the URI, the request line survives a rewrite to a front controller. */
        __u64 request = read_word(walk, context + layout->apache_context_request);
        path = read_word(walk, request + layout->apache_request_line);
        method = 0;
    } else {
        path = script_name;
    }
    __u64 path_id = walk_uri_id(handle, path);
    return path_id ? walk_uri_id(handle, method) << 32 | path_id : 0;
}

INLINE int has_true_script(struct walk *walk, __u64 sapi)
{
    if (walk->sample.header.flags & SAMPLE_AFTER_SCRIPT)
        return 0; /* it may be freed */
    /* `php -S` names the file that was asked for, even if only a router runs. */
    return walk->engine.server != SERVER_BUILT_IN ||
           !read_word(walk, sapi + walk->engine.layout.sg_server_context);
}

GLOBAL int walk_request(walk_handle handle)
{
    struct walk *walk = port_walk(handle);
    if (!walk)
        return WALK_UNREADABLE;
    struct sample_header *header = &walk->sample.header;
    /* Between requests, these pointers are left over from the last one. */
    if (!header->frame_count && !(header->flags & (SAMPLE_BEFORE_SCRIPT | SAMPLE_AFTER_SCRIPT)))
        return WALK_DONE;
    __u64 sapi = global_address(handle, walk, walk->engine.sapi_globals);
    if (!sapi)
        return WALK_DONE;

    if (walk->config.flags & CONFIG_SCRIPT) {
        __u64 key = mix(walk->request_prefix, KEY_SCRIPT);
        header->script = cache_get(walk, BY_ADDRESS, key);
        if (!header->script && has_true_script(walk, sapi)) {
            __u64 path = read_word(walk, sapi + walk->engine.layout.sg_path_translated);
            header->script = walk_c_string_id(handle, path);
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
