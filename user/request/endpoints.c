#include "request/endpoints.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/recent.h"

#define MAX_CANDIDATES 4096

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
    ARRAY_FOR_EACH (route, endpoints->options->routes) {
        if (matches_route(*route, path, end)) {
            buffer_append_text(&endpoints->name, *route);
            return;
        }
    }
    append_with_ids(&endpoints->name, path, end);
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
    append_path(endpoints, path);
    return name->data;
}

bool endpoint_matches(const char *filter, const char *name)
{
    return !filter || fnmatch(filter, name, 0) == 0 ||
           fnmatch(filter, strchr(name, ' ') + 1, 0) == 0;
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
