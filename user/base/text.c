#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_reorders =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool not_a_character =
        (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return !control && !breaks_or_reorders && !not_a_character;
}

/* The size of the clean character at the start of `bytes`, or 0. */
static size_t clean_character(const unsigned char *bytes, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return is_printable(bytes[0]);
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code >= least[length] && is_printable(code) ? length : 0;
}

static size_t clean_prefix(const char *bytes, size_t size)
{
    size_t done = 0;
    /* Nearly all text is plain ASCII, and every marker and label comes here. */
    while (done < size && (unsigned char)(bytes[done] - ' ') <= '~' - ' ')
        done++;
    while (done < size) {
        size_t length = clean_character((const unsigned char *)bytes + done, size - done);
        if (!length)
            break;
        done += length;
    }
    return done;
}

void text_append_clean(struct buffer *out, const char *bytes, size_t size)
{
    for (;;) {
        size_t clean = clean_prefix(bytes, size);
        buffer_append(out, bytes, clean);
        if (clean == size)
            return;
        buffer_printf(out, "\\x%02x", (unsigned char)bytes[clean]);
        bytes += clean + 1;
        size -= clean + 1;
    }
}

char *text_clean_copy(const char *text)
{
    struct buffer clean = {0};
    text_append_clean(&clean, text, strlen(text));
    return clean.data;
}

bool text_is_clean(const char *bytes, size_t size)
{
    return clean_prefix(bytes, size) == size;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && !strcmp(text + length - tail, suffix);
}

bool text_to_long(const char *text, long least, long most, long *value)
{
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    return !errno && !*end && *value >= least && *value <= most;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

struct bytes_text text_of_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int power = 0;
    for (uint64_t rest = bytes; rest >= 1000; rest /= 1000)
        power++;
    struct bytes_text amount;
    snprintf(amount.text, sizeof(amount.text), "%.*f %s", power > 0,
             (double)bytes / (double)(1ULL << 10 * power), units[power]);
    return amount;
}
