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

#define KIB INT64_C(1024)
#define MINUTE_NS (60 * NS_PER_S)
#define DAY_NS (1440 * MINUTE_NS)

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

static bool store_within(const struct value_kind *kind, double number, void *value)
{
    if (number < (double)kind->least || number > (double)kind->most)
        return false;
    *(int64_t *)value = (int64_t)number;
    return true;
}

static bool parse_duration(const struct value_kind *kind, const char *text, void *value)
{
    struct quantity quantity;
    char compact[64];
    int64_t ns;
    return split_quantity(text, &quantity) &&
           snprintf(compact, sizeof(compact), "%f%s", quantity.number, quantity.unit) <
               (int)sizeof(compact) &&
           duration_parse(compact, &ns) && store_within(kind, (double)ns, value);
}

static void format_duration(const void *value, struct buffer *out)
{
    int64_t ns = *(const int64_t *)value;
    if (ns % (60 * MINUTE_NS) == 0)
        buffer_printf(out, "%" PRId64 "h", ns / (60 * MINUTE_NS));
    else
        buffer_printf(out, "%.15gs", (double)ns / NS_PER_S);
}

const struct value_kind value_interval = {"a time from 200ms to 5m, such as 15s", parse_duration,
                                          format_duration, 200 * NS_PER_MS, 5 * MINUTE_NS};
const struct value_kind value_timeout = {"a time from 100ms to 5m, such as 10s", parse_duration,
                                         format_duration, 100 * NS_PER_MS, 5 * MINUTE_NS};
const struct value_kind value_age = {"a time from 1s to 3650d, such as 12h or 7d", parse_duration,
                                     format_duration, NS_PER_S, 3650 * DAY_NS};

static bool parse_size(const struct value_kind *kind, const char *text, void *value)
{
    static const char prefixes[] = "kmgt";
    struct quantity quantity;
    if (!split_quantity(text, &quantity))
        return false;
    const char *unit = quantity.unit, *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        quantity.number *= (double)(KIB << (10 * (prefix - prefixes)));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    return (!*unit || !strcmp(unit, "b")) && store_within(kind, quantity.number, value);
}

static void format_size(const void *value, struct buffer *out)
{
    int64_t size = *(const int64_t *)value;
    if (size % (KIB * KIB) == 0)
        buffer_printf(out, "%" PRId64 "MB", size / (KIB * KIB));
    else
        buffer_printf(out, "%" PRId64, size);
}

const struct value_kind value_size = {"a size from 4KB to 1TB, such as 8MB", parse_size,
                                      format_size, 4 * KIB, KIB << 30};

static bool parse_count(const struct value_kind *kind, const char *text, void *value)
{
    long count;
    return text_to_long(text, kind->least, kind->most, &count) &&
           store_within(kind, (double)count, value);
}

static void format_count(const void *value, struct buffer *out)
{
    buffer_printf(out, "%" PRId64, *(const int64_t *)value);
}

const struct value_kind value_rate = {"a whole number of samples a second, from 1 to 10000",
                                      parse_count, format_count, 1, 10000};
const struct value_kind value_endpoints = {"a whole number from 0 to 2000", parse_count,
                                           format_count, 0, 2000};

static bool parse_text(const struct value_kind *kind, const char *text, void *value)
{
    (void)kind;
    return snprintf(value, SETTING_SIZE, "%s", text) < SETTING_SIZE;
}

static void format_text(const void *value, struct buffer *out)
{
    buffer_append_text(out, value);
}

const struct value_kind value_text = {"text", parse_text, format_text};
const struct value_kind value_reference = {"text", parse_text, format_text, .maybe_secret = true};

static bool parse_url(const struct value_kind *kind, const char *text, void *value)
{
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return false;
    const char *host = strstr(text, "//") + 2;
    return strcspn(host, "/?#") && !strpbrk(host, "@ ") && parse_text(kind, text, value);
}

/* A query may hold a key. */
static void format_url(const void *value, struct buffer *out)
{
    const char *url = value;
    size_t shown = strcspn(url, "?");
    buffer_printf(out, "%.*s%s", (int)shown, url, url[shown] ? "?[secret]" : "");
}

const struct value_kind value_url = {
    "like http://HOST:PORT or https://HOST/PATH, with no password in it (see password_file)",
    parse_url, format_url, .maybe_secret = true};

static bool parse_proxy(const struct value_kind *kind, const char *text, void *value)
{
    return !strchr(text, ' ') && parse_text(kind, text, value);
}

static void format_proxy(const void *value, struct buffer *out)
{
    const char *host = strrchr(value, '@');
    buffer_printf(out, "%s%s", host ? "[secret]" : "", host ? host : (const char *)value);
}

const struct value_kind value_proxy = {"like http://HOST:PORT", parse_proxy, format_proxy,
                                       .maybe_secret = true};

static bool parse_address(const struct value_kind *kind, const char *text, void *value)
{
    struct sockaddr_storage address;
    return listener_parse_address(text, &address) && parse_text(kind, text, value);
}

const struct value_kind value_address = {
    "an IP address and a port, such as 127.0.0.1:9464, [::1]:9464 or :9464 for every address",
    parse_address, format_text};

static bool parse_mode(const struct value_kind *kind, const char *text, void *value)
{
    (void)kind;
    bool wall = !strcasecmp(text, profile_mode_name(MODE_WALL));
    *(enum profile_mode *)value = wall ? MODE_WALL : MODE_CPU;
    return wall || !strcasecmp(text, profile_mode_name(MODE_CPU));
}

static void format_mode(const void *value, struct buffer *out)
{
    buffer_append_text(out, profile_mode_name(*(const enum profile_mode *)value));
}

const struct value_kind value_mode = {"cpu, or wall for both CPU and wall time", parse_mode,
                                      format_mode};

/* A bare 0.5 could be meant as 0.5% or as 50%. */
static bool parse_share(const struct value_kind *kind, const char *text, void *value)
{
    (void)kind;
    struct quantity quantity = {0};
    if (strcasecmp(text, "off") != 0 &&
        !(split_quantity(text, &quantity) && !strcmp(quantity.unit, "%") &&
          quantity.number >= 0.001 && quantity.number <= 100))
        return false;
    *(double *)value = quantity.number / 100;
    return true;
}

static void format_share(const void *value, struct buffer *out)
{
    double share = *(const double *)value;
    if (share > 0)
        buffer_printf(out, "%g%%", share * 100);
    else
        buffer_append_text(out, "off");
}

const struct value_kind value_share = {
    "a share of one core from 0.001% to 100%, with its percent sign, or off", parse_share,
    format_share};
