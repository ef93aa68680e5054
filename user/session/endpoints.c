#include "session/endpoints.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/hash.h"

struct endpoint {
    UT_hash_handle hh;
    char name[];
};

struct endpoints {
    const char *const *routes;
    size_t route_count, limit;
    const char *filter;
    struct endpoint *seen;
    struct buffer name;
};

struct endpoints *endpoints_new(const char *const *routes, size_t route_count, size_t limit,
                                const char *filter)
{
    struct endpoints *endpoints = xcalloc(1, sizeof(*endpoints));
    *endpoints = (struct endpoints){routes, route_count, limit, filter};
    return endpoints;
}

void endpoints_free(struct endpoints *endpoints)
{
    if (!endpoints)
        return;
    HASH_RELEASE_ALL(endpoints->seen, free);
    buffer_free(&endpoints->name);
    free(endpoints);
}

void endpoints_make_room(struct endpoints *endpoints)
{
    if (HASH_COUNT(endpoints->seen) >= endpoints->limit)
        HASH_RELEASE_ALL(endpoints->seen, free);
}

/* A number, a UUID, a hash in hexadecimal, or a long token of letters and digits. */
static bool is_id(const char *word, size_t size)
{
    size_t digits = 0, hex = 0, letters_or_digits = 0, dashes = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = word[i];
        digits += isdigit(byte) != 0;
        hex += isxdigit(byte) != 0;
        letters_or_digits += isalnum(byte) != 0;
        dashes += byte == '-';
    }
    bool uuid = size == 36 && hex == 32 && dashes == 4;
    bool hash = hex == size && (size >= 16 || (size >= 7 && digits >= 2));
    bool token = letters_or_digits == size && size >= 20 && digits >= 3;
    return (size && digits == size) || uuid || hash || token;
}

static void append_with_ids(struct buffer *name, const char *path, const char *end)
{
    while (path < end) {
        const char *slash = memchr(path, '/', end - path);
        const char *next = slash ? slash + 1 : end;
        /* "42.json" keeps its ending, but "1.2" is a version. */
        size_t word = MIN(strcspn(path, "/."), (size_t)(end - path));
        if (is_id(path, word) && !(path[word] == '.' && isdigit((unsigned char)path[word + 1]))) {
            buffer_append_text(name, "{id}");
            path += word;
        }
        buffer_append(name, path, next - path);
        path = next;
    }
}

static bool matches_route(const char *route, const char *path, const char *end)
{
    while (*route && strcmp(route, "*") != 0) {
        const char *close = *route == '{' ? strchr(route, '}') : NULL;
        if (path == end || (close ? *path == '/' : *path != *route))
            return false;
        route = close ? close + 1 : route + 1;
        do
            path++;
        while (close && path < end && *path != '/' && *path != *route);
    }
    return *route || path == end;
}

static void append_path(struct endpoints *endpoints, const char *path)
{
    /* A proxy's request names the host too, and perhaps a password. */
    const char *scheme_end = *path == '/' ? NULL : strstr(path, "://");
    if (scheme_end)
        path = scheme_end + 3 + strcspn(scheme_end + 3, "/ ");
    const char *end = path + strcspn(path, "?#; ");
    for (size_t i = 0; i < endpoints->route_count; i++) {
        if (matches_route(endpoints->routes[i], path, end)) {
            buffer_append_text(&endpoints->name, endpoints->routes[i]);
            return;
        }
    }
    append_with_ids(&endpoints->name, path, end);
}

static bool has_place(struct endpoints *endpoints, const struct buffer *name)
{
    struct endpoint *endpoint;
    HASH_FIND(hh, endpoints->seen, name->data, name->size, endpoint);
    if (endpoint || HASH_COUNT(endpoints->seen) >= endpoints->limit)
        return endpoint;
    endpoint = xcalloc(1, sizeof(*endpoint) + name->size);
    memcpy(endpoint->name, name->data, name->size);
    HASH_ADD(hh, endpoints->seen, name[0], name->size, endpoint);
    return true;
}

const char *endpoints_name(struct endpoints *endpoints, const char *method, const char *path)
{
    struct buffer *name = &endpoints->name;
    buffer_clear(name);
    if (method) {
        buffer_append_text(name, method);
    } else {
        buffer_append(name, path, strcspn(path, " "));
        path += name->size + (path[name->size] == ' ');
    }
    buffer_append_text(name, " ");
    size_t path_start = name->size;
    append_path(endpoints, path);

    const char *filter = endpoints->filter;
    if (filter && fnmatch(filter, name->data, 0) != 0 &&
        fnmatch(filter, name->data + path_start, 0) != 0)
        return NULL;
    return has_place(endpoints, name) ? name->data : OTHER_ENDPOINTS;
}
