#include "request/endpoints.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/recent.h"

#define MAX_CANDIDATES 4096
#define MAX_VALUE_BYTES 64

struct endpoints {
    const struct endpoint_options *options;
    struct recent placed, candidates;
    int64_t forgotten_ns;
    struct buffer name;
};

struct endpoints *endpoints_new(const struct endpoint_options *options)
{
    struct endpoints *endpoints = xcalloc(1, sizeof(*endpoints));
    endpoints->options = options;
    return endpoints;
}

void endpoints_free(struct endpoints *endpoints)
{
    recent_forget(&endpoints->placed, INT64_MAX);
    recent_forget(&endpoints->candidates, INT64_MAX);
    buffer_free(&endpoints->name);
    free(endpoints);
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

static bool matches_path(const char *route, const char *path, const char *end)
{
    const char *route_end = strchrnul(route, '?');
    while (route < route_end && !(*route == '*' && route + 1 == route_end)) {
        const char *close = *route == '{' ? memchr(route, '}', route_end - route) : NULL;
        if (path == end || (close ? *path == '/' : *path != *route))
            return false;
        route = close ? close + 1 : route + 1;
        do
            path++;
        while (close && path < end && *path != '/' && *path != *route);
    }
    return route < route_end || path == end;
}

/* In a query as the walker sends it, what follows the last such key, as PHP takes it; or NULL. */
static const char *find_key(const char *query, const char *key, size_t size)
{
    const char *found = NULL;
    for (; (query = strchr(query, '?')); query++)
        if (strcspn(query + 1, "=?") == size && !memcmp(query + 1, key, size))
            found = query + 1 + size;
    return found ? found + (*found == '=') : NULL;
}

static void append_cut(struct buffer *name, const char *text, size_t size, size_t limit)
{
    append_with_ids(name, text, text + MIN(size, limit));
    if (size > limit)
        buffer_append_text(name, "...");
}

/* `term` is at the '?' or '&' before "key", "key=*" or "key=value". False if it is missing. */
static bool append_query(struct buffer *name, const char *term, const char *query)
{
    for (size_t size; *term; term += size) {
        size = 1 + strcspn(term + 1, "&");
        size_t key_end = 1 + strcspn(term + 1, "=&");
        const char *value = find_key(query, term + 1, key_end - 1), *wanted = term + key_end + 1;
        if (!value)
            return false;
        size_t value_size = strcspn(value, "?");
        bool takes_any = size == key_end + 2 && *wanted == '*';
        if (size > key_end && !takes_any &&
            (value_size != size - key_end - 1 || memcmp(value, wanted, value_size) != 0))
            return false;
        buffer_append(name, term, size - takes_any);
        if (takes_any)
            append_cut(name, value, value_size, MAX_VALUE_BYTES);
    }
    return true;
}

static void append_path(struct endpoints *endpoints, const char *path, bool is_cut)
{
    struct buffer *name = &endpoints->name;
    /* A proxy's request names the host too, and perhaps a password. */
    const char *scheme_end = *path == '/' ? NULL : strstr(path, "://");
    if (scheme_end)
        path = scheme_end + 3 + strcspn(scheme_end + 3, "/ ?");
    const char *end = path + strcspn(path, "?#; ");
    size_t start = name->size;
    ARRAY_FOR_EACH (route, endpoints->options->routes) {
        if (!matches_path(*route, path, end))
            continue;
        buffer_append(name, *route, strcspn(*route, "?"));
        if (append_query(name, strchrnul(*route, '?'), end))
            return;
        name->size = start;
        name->data[start] = '\0';
    }
    size_t size = end - path;
    append_cut(name, path, size, size - (is_cut && size && !*end));
}

static bool add_query_key(struct query_keys *keys, const char *term)
{
    __u64 hash = 1;
    for (; !strchr("=&", *term); term++)
        hash = QUERY_KEY_HASH(hash, (unsigned char)*term);
    for (__u64 *key = keys->keys; key < keys->keys + MAX_QUERY_KEYS; key++) {
        if (!*key || *key >> 1 == hash >> 1) {
            *key |= (hash & ~(__u64)QUERY_KEEPS_VALUE) | (*term == '=' ? QUERY_KEEPS_VALUE : 0);
            return true;
        }
    }
    return false;
}

int endpoints_query_keys(const struct endpoint_options *options, struct query_keys *keys,
                         struct error *error)
{
    ARRAY_FOR_EACH (route, options->routes) {
        for (const char *term = strchr(*route, '?'); term; term = strchr(term + 1, '&')) {
            if (strchr("=&", term[1]) || strchr(term + 1, '?'))
                return FAIL(error, EINVAL,
                            "the route '%s' has a bad query; write '/a?key' or '/a?key=*&other'",
                            *route);
            if (!add_query_key(keys, term + 1))
                return FAIL(error, E2BIG, "routes may name at most %d query keys", MAX_QUERY_KEYS);
        }
    }
    return 0;
}

const char *endpoints_name(struct endpoints *endpoints, const char *method, const char *path)
{
    struct buffer *name = &endpoints->name;
    bool is_cut = strcspn(path, "?") > MAX_PATH_BYTES;
    buffer_clear(name);
    if (method) {
        buffer_append_text(name, method);
    } else {
        buffer_append(name, path, strcspn(path, " "));
        path += name->size + (path[name->size] == ' ');
    }
    buffer_append_text(name, " ");
    append_path(endpoints, path, is_cut);
    return name->data;
}

bool endpoint_matches(const char *filter, const char *name)
{
    if (!filter || fnmatch(filter, name, 0) == 0)
        return true;
    const char *space = strchr(name, ' ');
    return space && fnmatch(filter, space + 1, 0) == 0;
}

bool endpoints_admit(struct endpoints *endpoints, const char *name, bool is_notable, int64_t now_ns)
{
    size_t limit = endpoints->options->limit;
    int64_t memory_ns = endpoints->options->memory_ns;
    if (memory_ns && now_ns - endpoints->forgotten_ns >= NS_PER_S) {
        endpoints->forgotten_ns = now_ns;
        recent_forget(&endpoints->placed, now_ns - memory_ns);
    }
    if (recent_admit(&endpoints->placed, name, is_notable ? limit : (limit + 1) / 2, now_ns))
        return true;
    /* With a limit of 0, only a name that is there already gets in. */
    if (recent_admit(&endpoints->candidates, name, 0, now_ns))
        return recent_admit(&endpoints->placed, name, limit, now_ns);
    if (!recent_admit(&endpoints->candidates, name, MAX_CANDIDATES, now_ns))
        recent_forget(&endpoints->candidates, INT64_MAX);
    return false;
}
