#include "rule/url.h"

#include "base/text.h"
#include "rule/ids.h"

#define MAX_METHOD_BYTES 20
#define MAX_PORT_DIGITS 5

struct location {
    struct span host, port;
    struct span rest; /* the path and all after it */
};

/* Takes "scheme://" from the text. The result is empty if there is none. */
static struct span take_scheme(struct span *text)
{
    struct span scheme = {text->start, span_word_end(*text, "+-.")};
    if (!span_starts_with((struct span){scheme.end, text->end}, "://"))
        return (struct span){text->start, text->start};
    text->start = scheme.end + strlen("://");
    return scheme;
}

static bool is_in_host(unsigned char byte)
{
    return isalnum(byte) || byte >= 0x80 || byte_in(byte, "-._");
}

/* Reads it as the standard does. False if the host or the port cannot be one. */
static bool split(struct span text, struct location *location)
{
    const char *end = span_find(text, "/?#");
    struct span host = {span_after_last((struct span){text.start, end}, "@"), end};
    if (span_at(host, 0) == '[') {
        host.end = span_word_end((struct span){host.start + 1, end}, ":.%");
        if (host.end == end || *host.end++ != ']')
            return false;
    } else {
        host.end = host.start;
        while (host.end < end && is_in_host(*host.end))
            host.end++;
    }
    struct span port = {host.end + (host.end < end), end};
    *location = (struct location){host, port, {end, text.end}};
    return (host.end == end || *host.end == ':') && span_digits(port) == span_size(port) &&
           span_size(port) <= MAX_PORT_DIGITS;
}

/* "name:123/a@b" is a host, a port and a path, or else a user, a password and a host. */
static bool is_surely_host(const struct location *location)
{
    size_t dots = 0;
    for (const char *at = location->host.start; at < location->host.end; at++)
        dots += *at == '.';
    struct span before_at = {location->rest.start, span_find(location->rest, "@")};
    bool has_query = span_has((struct span){span_find(before_at, "?"), before_at.end}, "=");
    return dots >= 2 || (dots && has_query && span_at(before_at, 0) == '/') ||
           span_at(location->host, 0) == '[' || span_is(location->host, "localhost");
}

/* False if a password, in which "/", "?" and "#" may be unescaped, cannot be told from the rest. */
static bool locate(struct span text, bool is_cut, struct location *location)
{
    struct span authority = {text.start, span_find(text, "/?#")}, rest = {authority.end, text.end};
    if (is_cut && !span_size(rest))
        return false;
    if (split(text, location))
        return !span_has(authority, ":") || !(is_cut || span_has(rest, "@")) ||
               is_surely_host(location);
    /* The password goes on to an "@". Of two that are apart, the later may be in the query. */
    struct span after = {span_find(rest, "@"), text.end};
    return !is_cut && span_size(after) && split(after, location) && !span_has(location->rest, "@");
}

static bool is_default_port(struct span scheme, struct span port)
{
    return !span_size(port) || (span_is(port, "80") && span_is(scheme, "http ws")) ||
           (span_is(port, "443") && span_is(scheme, "https wss")) ||
           (span_is(port, "21") && span_is(scheme, "ftp"));
}

static void append_location(struct buffer *out, struct span scheme, const struct location *location,
                            bool is_cut)
{
    for (const char *at = location->host.start; at < location->host.end; at++)
        buffer_append(out, &(char){tolower((unsigned char)*at)}, 1);
    if (!is_default_port(scheme, location->port))
        buffer_printf(out, ":%.*s", (int)span_size(location->port), location->port.start);
    struct span path = {location->rest.start, span_find(location->rest, "?#;& \t\r\n")};
    if (span_size(path))
        ids_append_replaced(out, path, SHAPE_URL, is_cut && path.end == location->rest.end);
    else
        buffer_append_text(out, "/");
}

void url_append_request(struct buffer *out, struct span text, bool is_cut)
{
    struct span method = {text.start, text.start};
    while (method.end < text.end && (isalpha((unsigned char)*method.end) || *method.end == '-'))
        method.end++;
    if (span_at(text, span_size(method)) != ' ' || span_size(method) > MAX_METHOD_BYTES)
        method.end = method.start;
    for (; text.start < method.end; text.start++)
        buffer_append(out, &(char){toupper((unsigned char)*text.start)}, 1);
    while (isspace(span_at(text, 0)))
        text.start++;
    if (!span_size(text) || span_starts_with(text, "data:"))
        return;
    struct span scheme = take_scheme(&text);
    if (!span_size(scheme) && span_starts_with(text, "//"))
        text.start += 2;
    struct location location;
    if (!locate(text, is_cut, &location))
        return;
    if (span_size(method))
        buffer_append_text(out, " ");
    append_location(out, scheme, &location, is_cut);
}

/* An upload, or a file of tmpfile(): "php" and 6 or 19 random characters. */
static bool is_temporary(struct span path, struct span name)
{
    size_t size = span_size(name);
    if ((size != 9 && size != 22) || memcmp(name.start, "php", 3) ||
        span_word_end(name, "") != name.end)
        return false;
    for (const char *at = name.start; at < name.end; at++)
        if (!islower((unsigned char)*at))
            return true;
    return memmem(path.start, span_size(path), "tmp/", 4);
}

static void append_file(struct buffer *out, struct span text, bool is_cut)
{
    /* Programs pass a file's content for its name by mistake, and put URLs after folders. */
    if (!text_is_clean(text.start, span_size(text)) || span_has(text, "<\"")) {
        buffer_append_text(out, ID);
        return;
    }
    struct span path = {text.start, span_find(text, "?")};
    const char *url = memmem(path.start, span_size(path), "://", 3);
    struct span name = {span_after_last(path, "/"), path.end};
    const char *ending = url ? "://" ID : is_temporary(path, name) ? "php" ID : NULL;
    if (ending)
        path.end = url ? url : name.start;
    ids_append_replaced(out, path, SHAPE_PATH, is_cut && path.end == text.end);
    buffer_append_text(out, ending ? ending : "");
}

void url_append_path(struct buffer *out, struct span text, bool is_cut)
{
    /* A wrapper of local files can hold another wrapper's URL. */
    for (;;) {
        const char *opaque = span_starts_with(text, "data:")          ? "data:"
                             : span_starts_with(text, "php://filter") ? "php://filter"
                                                                      : NULL;
        if (opaque) {
            buffer_append_text(out, opaque);
            return;
        }
        struct span scheme = take_scheme(&text);
        if (!span_size(scheme)) {
            append_file(out, text, is_cut);
            return;
        }
        buffer_append(out, scheme.start, text.start - scheme.start);
        if (!span_is(scheme, "php file glob phar zip compress.zlib compress.bzip2")) {
            struct location location;
            if (locate(text, is_cut, &location))
                append_location(out, scheme, &location, is_cut);
            return;
        }
    }
}
