#include "output/output.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "output/writers.h"
#include "symbol/labels.h"

static const struct output_format formats[] = {
    {.name = "folded", .endings = {".folded", ".collapsed", ".txt"}, .write = folded_write},
    {.name = "svg", .endings = {".svg"}, .write = svg_write, .compares = true},
    {.name = "html",
     .endings = {".html", ".htm"},
     .carries_calls = true,
     .carries_slices = true,
     .labels = LABEL_BIT(LABEL_ENDPOINT),
     .write = html_write,
     .compares = true},
    {.name = "pprof",
     .endings = {".pb.gz", ".pprof"},
     .binary = true,
     .carries_lines = true,
     .carries_calls = true,
     .carries_slices = true,
     .labels = LABELS_ALL,
     .write = pprof_write},
    {.name = "speedscope",
     .endings = {".speedscope.json", ".speedscope", ".json"},
     .write = speedscope_write},
    {.name = "callgrind",
     .endings = {".callgrind", ".cachegrind", "callgrind.out"},
     .carries_lines = true,
     .write = callgrind_write},
};

const struct output_format *output_formats(size_t *count)
{
    *count = COUNT_OF(formats);
    return formats;
}

const struct output_format *output_format_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcmp(formats[i].name, name))
            return &formats[i];
    return NULL;
}

bool output_format_fits_path(const struct output_format *format, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++)
        if (text_ends_with(path, format->endings[i]))
            return true;
    return false;
}

const struct output_format *output_format_by_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (output_format_fits_path(&formats[i], path))
            return &formats[i];
    return NULL;
}

bool output_is_by(const struct output_options *options, const char *key)
{
    for (size_t i = 0; i < options->by_count; i++)
        if (!strcmp(options->by[i], key))
            return true;
    return false;
}

void output_drop_by(struct output_options *options, const char *key)
{
    size_t kept = 0;
    for (size_t i = 0; i < options->by_count; i++)
        if (strcmp(options->by[i], key) != 0)
            options->by[kept++] = options->by[i];
    options->by_count = kept;
}

void output_append_label_name(struct buffer *out, const struct profile *profile, uint32_t labels,
                              const char *key)
{
    const char *value = symbol_label_value(profile->symbols, labels, key);
    if (value)
        buffer_printf(out, "[%s %s]", key, value);
    else
        buffer_printf(out, "[no %s]", key);
}

struct amount_text output_amount(const struct profile *profile, int64_t value)
{
    struct amount_text amount;
    if (profile_is_time(&profile->info)) {
        snprintf(amount.text, sizeof(amount.text), "%s", duration_format(value).text);
    } else if (!profile_is_bytes(&profile->info) || value < 1000) {
        snprintf(amount.text, sizeof(amount.text), "%" PRId64 "%s", profile_count(profile, value),
                 profile_is_bytes(&profile->info) ? " B" : "");
    } else {
        snprintf(amount.text, sizeof(amount.text), "%s", text_of_bytes(value).text);
    }
    return amount;
}

struct amount_text output_amount_with_unit(const struct profile *profile, int64_t value)
{
    struct amount_text amount = output_amount(profile, value);
    size_t size = strlen(amount.text);
    if (!profile_is_time(&profile->info))
        snprintf(amount.text + size, sizeof(amount.text) - size, " %s", profile->info.column.name);
    return amount;
}

double output_percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
