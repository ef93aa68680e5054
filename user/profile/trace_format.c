#include "profile/trace_format.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"

static const char *const kind_names[] = {
    [FUNCTION_PHP] = "php",       [FUNCTION_INTERNAL] = "internal", [FUNCTION_NATIVE] = "native",
    [FUNCTION_KERNEL] = "kernel", [FUNCTION_MARKER] = "marker",     [FUNCTION_WAIT] = "wait",
};

const char *trace_kind_name(enum function_kind kind)
{
    return kind_names[kind];
}

bool trace_kind_parse(const char *name, enum function_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(kind_names); ++*kind)
        if (!strcmp(name, kind_names[*kind]))
            return true;
    return false;
}

struct trace_time trace_time_format(int64_t epoch_ns)
{
    struct trace_time out;
    time_t seconds = epoch_ns / NS_PER_S;
    struct tm parts;
    size_t size = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out.text + size, sizeof(out.text) - size, ".%06dZ", (int)(epoch_ns % NS_PER_S / 1000));
    return out;
}

/* strptime() takes 30 February, and timegm() makes March of it. */
static bool is_in_calendar(struct tm parts)
{
    struct tm day = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    timegm(&day);
    return day.tm_mday == parts.tm_mday;
}

bool trace_time_parse(const char *text, int64_t *epoch_ns)
{
    struct tm parts = {.tm_isdst = -1};
    text = strptime(text, "%F", &parts);
    if (text && *text)
        text = strptime(text + (*text == 'T'), " %R", &parts);
    if (text && *text == ':')
        text = strptime(text, ":%S", &parts);
    if (!text || !is_in_calendar(parts))
        return false;
    int64_t fraction_ns = 0;
    if (*text == '.')
        for (int64_t digit_ns = NS_PER_S / 10; isdigit((unsigned char)*++text); digit_ns /= 10)
            fraction_ns += (*text - '0') * digit_ns;
    struct tm zone = {0};
    const char *end = *text ? strptime(text, "%z", &zone) : text;
    time_t seconds = *text ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts);
    if (!end || *end || seconds < 0 || seconds >= INT64_MAX / NS_PER_S)
        return false;
    *epoch_ns = seconds * NS_PER_S + fraction_ns;
    return true;
}
