#include "agent/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/listener.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/profile.h"
#include "push/destination.h"

#define MIB (1 << 20)
#define HOUR_NS (3600 * NS_PER_S)

/* A plain decimal number and its unit, in lower case: "1.5 GB" is 1.5 and "gb". */
struct quantity {
    double number;
    char unit[8];
};

static bool split_quantity(const char *text, struct quantity *quantity)
{
    char *rest;
    quantity->number = strtod(text, &rest);
    if (rest == text || rest != text + strspn(text, "0123456789."))
        return false;
    rest += strspn(rest, " ");
    size_t size = strlen(rest);
    for (size_t i = 0; i <= size && size < sizeof(quantity->unit); i++)
        quantity->unit[i] = (char)tolower((unsigned char)rest[i]);
    return size < sizeof(quantity->unit);
}

/* These four give -1 for a text that is no such thing. */
static double duration_of(const char *text)
{
    struct quantity quantity = {0};
    char compact[64];
    int64_t ns;
    bool valid = split_quantity(text, &quantity) &&
                 snprintf(compact, sizeof(compact), "%f%s", quantity.number, quantity.unit) <
                     (int)sizeof(compact) &&
                 duration_parse(compact, &ns);
    return valid ? (double)ns : -1;
}

static double size_of(const char *text)
{
    static const char prefixes[] = "kmgt";
    struct quantity quantity = {0};
    if (!split_quantity(text, &quantity))
        return -1;
    const char *unit = quantity.unit, *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        quantity.number *= (double)(INT64_C(1024) << (10 * (prefix - prefixes)));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    return !*unit || !strcmp(unit, "b") ? quantity.number : -1;
}

static double count_of(const char *text)
{
    long count;
    return text_to_long(text, 0, INT32_MAX, &count) ? (double)count : -1;
}

/* A bare 0.5 could be meant as 0.5% or as 50%. */
static double share_of(const char *text)
{
    struct quantity quantity = {0};
    if (!strcasecmp(text, "off"))
        return 0;
    bool valid = split_quantity(text, &quantity) && !strcmp(quantity.unit, "%") &&
                 quantity.number >= 0.001 && quantity.number <= 100;
    return valid ? quantity.number / 100 : -1;
}

static bool store_within(const struct value_kind *kind, double number, int64_t *value)
{
    if (number < (double)kind->least || number > (double)kind->most)
        return false;
    *value = (int64_t)number;
    return true;
}

static bool is_url(const char *text)
{
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return false;
    const char *host = strstr(text, "//") + 2;
    return strcspn(host, "/?#") && !strpbrk(host, "@ ");
}

bool value_parse(const struct value_kind *kind, const char *text, void *value)
{
    struct sockaddr_storage address;
    switch (kind->type) {
    case VALUE_DURATION:
        return store_within(kind, duration_of(text), value);
    case VALUE_SIZE:
        return store_within(kind, size_of(text), value);
    case VALUE_COUNT:
        return store_within(kind, count_of(text), value);
    case VALUE_SHARE:
        *(double *)value = share_of(text);
        return *(double *)value >= 0;
    case VALUE_MODE:
        *(enum profile_mode *)value = strcasecmp(text, "wall") ? MODE_CPU : MODE_WALL;
        return !strcasecmp(text, profile_mode_name(*(enum profile_mode *)value));
    case VALUE_SWITCH:
        *(bool *)value =
            !strcasecmp(text, "on") || !strcasecmp(text, "yes") || !strcasecmp(text, "true");
        return *(bool *)value || !strcasecmp(text, "off") || !strcasecmp(text, "no") ||
               !strcasecmp(text, "false");
    default:
        return (kind->type != VALUE_URL || is_url(text)) &&
               (kind->type != VALUE_PROXY || !strchr(text, ' ')) &&
               (kind->type != VALUE_ADDRESS || listener_parse_address(text, &address)) &&
               snprintf(value, SETTING_SIZE, "%s", text) < SETTING_SIZE;
    }
}

void value_format(enum value_type type, const void *value, struct buffer *out)
{
    const int64_t *number = value;
    const double *share = value;
    const char *text = value;
    if (type == VALUE_DURATION && *number % HOUR_NS == 0)
        buffer_printf(out, "%" PRId64 "h", *number / HOUR_NS);
    else if (type == VALUE_DURATION)
        buffer_printf(out, "%.15gs", (double)*number / NS_PER_S);
    else if (type == VALUE_SIZE && *number % MIB == 0)
        buffer_printf(out, "%" PRId64 "MB", *number / MIB);
    else if (type == VALUE_SIZE || type == VALUE_COUNT)
        buffer_printf(out, "%" PRId64, *number);
    else if (type == VALUE_SHARE && *share > 0)
        buffer_printf(out, "%g%%", *share * 100);
    else if (type == VALUE_SHARE)
        buffer_append_text(out, "off");
    else if (type == VALUE_MODE)
        buffer_append_text(out, profile_mode_name(*(const enum profile_mode *)value));
    else if (type == VALUE_SWITCH)
        buffer_append_text(out, *(const bool *)value ? "on" : "");
    else if (type == VALUE_URL && strchr(text, '?')) /* a query may hold a key */
        buffer_printf(out, "%.*s?[secret]", (int)strcspn(text, "?"), text);
    else if (type == VALUE_PROXY && strchr(text, '@'))
        buffer_printf(out, "[secret]%s", strrchr(text, '@'));
    else
        buffer_append_text(out, text);
}
