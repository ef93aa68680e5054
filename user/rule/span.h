/* A part of a raw text. It may hold any byte, and no NUL need follow it. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct span {
    const char *start, *end;
};

static inline size_t span_size(struct span span)
{
    return span.end - span.start;
}

/* 0 past the end. */
static inline unsigned char span_at(struct span span, size_t index)
{
    return index < span_size(span) ? span.start[index] : 0;
}

static inline bool byte_in(unsigned char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* The first byte that is in the set, or the end. */
static inline const char *span_find(struct span span, const char *set)
{
    while (span.start < span.end && !byte_in(*span.start, set))
        span.start++;
    return span.start;
}

static inline bool span_has(struct span span, const char *set)
{
    return span_find(span, set) < span.end;
}

/* What follows the last byte that is in the set, or the start. */
static inline const char *span_after_last(struct span span, const char *set)
{
    while (span.end > span.start && !byte_in(span.end[-1], set))
        span.end--;
    return span.end;
}

/* The end of the first letters and digits, and bytes that are in `others`. */
static inline const char *span_word_end(struct span span, const char *others)
{
    while (isalnum(span_at(span, 0)) || byte_in(span_at(span, 0), others))
        span.start++;
    return span.start;
}

static inline size_t span_digits(struct span span)
{
    size_t count = 0;
    while (isdigit(span_at(span, count)))
        count++;
    return count;
}

/* In any case. */
static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t size = strlen(prefix);
    return span_size(span) >= size && !strncasecmp(span.start, prefix, size);
}

/* Whether, in any case, it is one of the words, which have a space between them. */
static inline bool span_is(struct span span, const char *words)
{
    for (const char *end; *words; words = end + (*end == ' ')) {
        end = strchrnul(words, ' ');
        if ((size_t)(end - words) == span_size(span) &&
            !strncasecmp(span.start, words, end - words))
            return true;
    }
    return false;
}
