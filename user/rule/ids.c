/* A text is segments between separators such as "/" and ":", and a segment is words. */
#include "rule/ids.h"

#include "base/id.h"

#define UUID_BYTES 36
/* Besides letters and digits, what e-mail addresses and tokens hold. */
#define IN_SEGMENT "-_.+=@%~'"

struct mix {
    size_t size, upper, lower, digits;
    size_t breaks;       /* from lower to upper case, and between letters and digits */
    size_t digit_breaks; /* the latter alone */
    size_t wordy;        /* lower-case letters in runs of three or more */
};

static struct mix mix_of(struct span text)
{
    struct mix mix = {.size = span_size(text)};
    unsigned char before = 0;
    for (size_t i = 0, run = 0; i < mix.size; i++) {
        unsigned char byte = text.start[i];
        bool is_digit_break =
            (isdigit(before) && isalpha(byte)) || (isalpha(before) && isdigit(byte));
        mix.upper += isupper(byte) != 0;
        mix.lower += islower(byte) != 0;
        mix.digits += isdigit(byte) != 0;
        mix.digit_breaks += is_digit_break;
        mix.breaks += is_digit_break || (islower(before) && isupper(byte));
        run = islower(byte) ? run + 1 : 0;
        mix.wordy += run == 3 ? 3 : run > 3;
        before = byte;
    }
    return mix;
}

/* Tells base64 from CamelCase. Programmers choose names, so those get the benefit of the doubt. */
static bool is_random(struct mix mix, enum shape shape)
{
    if (mix.size < 16 || !mix.upper || !mix.lower)
        return false;
    if (mix.breaks * 3 > mix.size || (mix.wordy * 4 < mix.size && mix.breaks >= 3))
        return true;
    return shape != SHAPE_NAME && mix.breaks >= 3 && (mix.upper + mix.digits) * 3 > mix.size;
}

static bool is_id_word(struct span word, enum shape shape)
{
    struct mix mix = mix_of(word);
    if (is_id(word.start, mix.size) || is_random(mix, shape) ||
        (mix.size >= 8 && mix.digit_breaks >= 4))
        return true;
    if (shape == SHAPE_NAME)
        return false;
    return (mix.size >= 6 && mix.digit_breaks >= 3) ||
           (mix.size >= 8 && !mix.lower && mix.digits) ||
           (mix.size >= 24 && (shape == SHAPE_URL || !mix.lower || mix.digits));
}

/* Digits go from a word such as "user123", and stay in "oauth2" and the template "error404". */
static void append_word(struct buffer *out, struct span word, enum shape shape)
{
    while (word.start < word.end) {
        size_t digits = span_digits(word);
        if (digits >= (shape == SHAPE_NAME ? 4 : 3)) {
            buffer_append_text(out, ID);
            return;
        }
        buffer_append(out, word.start++, 1);
    }
}

/* The end of the id that `rest` starts with, or NULL. */
static const char *find_id_end(struct span rest, enum shape shape, bool may_start_token)
{
    struct span word = {rest.start, span_word_end(rest, "")};
    if (span_size(rest) >= 8 && !memcmp(rest.start, "eyJ", 3)) /* JSON in base64, as in a JWT */
        return rest.end;
    if (span_size(word) == 8 && span_size(rest) >= UUID_BYTES && is_id(rest.start, UUID_BYTES) &&
        !isalnum(span_at(rest, UUID_BYTES)))
        return rest.start + UUID_BYTES;
    if (may_start_token) {
        struct span token = {rest.start, span_word_end(rest, "-_+=")};
        if (is_random(mix_of(token), shape) || (span_size(token) >= 8 && token.end[-1] == '=' &&
                                                span_find(token, "=") >= token.end - 2))
            return token.end;
    }
    return is_id_word(word, shape) ? word.end : NULL;
}

/* As in "500.html.twig", "errors.503" and "pre_handle_404". */
static bool is_status(struct span word, struct span segment)
{
    return span_size(word) == 3 && span_digits(word) == 3 && byte_in(*word.start, "45") &&
           (word.start == segment.start || word.start[-1] == '.' || span_is(word, "404"));
}

static void append_words(struct buffer *out, struct span segment, enum shape shape)
{
    /* A token may hold "-" and "_", and follow plain words, as in "sk_live_…". */
    bool may_start_token = true;
    const char *id_end = NULL;
    for (struct span rest = segment; rest.start < rest.end;) {
        struct span word = {rest.start, span_word_end(rest, "")};
        if (*rest.start == '=' && shape != SHAPE_NAME) {
            buffer_append_text(out, "=" ID);
            return;
        }
        if (!span_size(word)) {
            may_start_token |= !byte_in(*rest.start, "-_+=");
            buffer_append(out, rest.start++, 1);
            continue;
        }
        struct mix mix = mix_of(word);
        bool is_plain =
            mix.size >= 2 && mix.lower == mix.size && !byte_in(span_at(rest, mix.size), "+=");
        const char *end = find_id_end(rest, shape, may_start_token && !is_plain);
        may_start_token &= is_plain;
        if (!end || (shape == SHAPE_NAME && is_status(word, segment))) {
            append_word(out, word, shape);
            rest.start = word.end;
            continue;
        }
        /* A date or an IP address is one id. */
        if (id_end && id_end + 1 == word.start && byte_in(*id_end, "-."))
            out->data[--out->size] = '\0';
        else
            buffer_append_text(out, ID);
        rest.start = id_end = end;
    }
}

static bool is_version(struct span segment)
{
    size_t major = span_digits(segment);
    if (major < 1 || major > 2 || span_at(segment, major) != '.')
        return false;
    segment.start += major + 1;
    return span_size(segment) == 1 && span_digits(segment) == 1;
}

static bool is_address(struct span segment)
{
    const char *at = span_after_last(segment, "@");
    return at > segment.start + 1 && span_has((struct span){at, segment.end}, ".");
}

/* Telegram's "bot123:TOKEN", and what holds credentials, an address or escaped text. */
static bool is_private_in_url(struct span segment)
{
    return span_has(segment, "@%") ||
           (span_starts_with(segment, "bot") && isdigit(span_at(segment, 3)));
}

static void append_segment(struct buffer *out, struct span segment, enum shape shape)
{
    bool is_file = shape == SHAPE_PATH || shape == SHAPE_COMMAND;
    /* Caches spread their files over folders named by two digits of a hash. */
    bool is_shard = is_file && span_size(segment) == 2 && isxdigit(span_at(segment, 0)) &&
                    isxdigit(span_at(segment, 1)) && mix_of(segment).digits;
    if (is_address(segment) || is_shard || (shape == SHAPE_URL && is_private_in_url(segment)) ||
        memmem(segment.start, span_size(segment), "%40", 3))
        buffer_append_text(out, ID);
    else if (is_file && span_starts_with(segment, "sess_"))
        buffer_append_text(out, "sess_" ID);
    else if (shape != SHAPE_KEY && is_version(segment))
        buffer_append(out, segment.start, span_size(segment));
    else
        append_words(out, segment, shape);
}

static bool is_in_segment(unsigned char byte, enum shape shape)
{
    if (shape == SHAPE_URL)
        return byte != '/';
    return isalnum(byte) || byte >= 0x80 || byte_in(byte, IN_SEGMENT);
}

void ids_append_replaced(struct buffer *out, struct span text, enum shape shape, bool is_cut)
{
    /* Half an id may not look like one. */
    while (is_cut && text.end > text.start && is_in_segment(text.end[-1], shape))
        text.end--;
    if (!span_size(text))
        return;
    while (text.start < text.end) {
        struct span segment = {text.start, text.start};
        while (segment.end < text.end && is_in_segment(*segment.end, shape))
            segment.end++;
        append_segment(out, segment, shape);
        text.start = segment.end;
        if (text.start < text.end)
            buffer_append(out, text.start++, 1);
    }
    if (is_cut)
        buffer_append_text(out, "...");
}
