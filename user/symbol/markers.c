#include "symbol/markers.h"

#include <string.h>

#include "base/array.h"
#include "symbol/labels.h"

#define MAX_KIND_BYTES 24
#define LOWER "abcdefghijklmnopqrstuvwxyz"

static const char *const other_markers[] = {
    "after",   "before", "compile", "gc",      "invalid", "jit",       "kernel",    "native",
    "no",      "other",  "outside", "package", "root",    "switching", "unknown",   "unreadable",
    "waiting", "vdso",   "anon",    "service", "host",    "truncated", "generated", "opcache",
    "pcre",    "php",    "bpf",     "all",     "none",
};

bool call_kind_is_valid(const char *kind, size_t size)
{
    char word[MAX_KIND_BYTES + 1] = "";
    if (!size || size > MAX_KIND_BYTES)
        return false;
    memcpy(word, kind, size);
    if (!strspn(word, LOWER) || strspn(word, LOWER "0123456789_-") != size)
        return false;
    for (size_t i = 0; i < COUNT_OF(other_markers); i++)
        if (!strcmp(word, other_markers[i]))
            return false;
    return label_by_key(word) == LABEL_COUNT;
}

bool call_marker_parse(const char *frame_name, struct call_marker *marker)
{
    size_t size = *frame_name == '[' ? strlen(frame_name) : 0;
    if (!size || frame_name[size - 1] != ']')
        return false;
    const char *kind = frame_name + 1, *end = frame_name + size - 1;
    const char *kind_end = memchr(kind, ' ', end - kind) ?: end;
    const char *text = kind_end + (kind_end < end);
    *marker = (struct call_marker){.kind = kind,
                                   .text = text,
                                   .kind_size = (int)(kind_end - kind),
                                   .text_size = (int)(end - text)};
    return call_kind_is_valid(kind, kind_end - kind);
}
