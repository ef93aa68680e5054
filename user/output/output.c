#include "output/output.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "output/callgrind.h"
#include "output/folded.h"
#include "output/html.h"
#include "output/pprof.h"
#include "output/speedscope.h"
#include "output/svg.h"
#include "symbol/labels.h"

static const struct output_format formats[] = {
    {.name = "folded", .endings = {".folded", ".collapsed", ".txt"}, .write = folded_write},
    {.name = "svg", .endings = {".svg"}, .write = svg_write, .write_diff = svg_write_diff},
    {.name = "html",
     .endings = {".html", ".htm"},
     .labels = LABEL_BIT(LABEL_ENDPOINT),
     .write = html_write,
     .write_diff = html_write_diff},
    {.name = "pprof",
     .endings = {".pb.gz", ".pprof"},
     .binary = true,
     .carries_lines = true,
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

const struct output_format *output_format_by_path(const char *path)
{
    for (const struct output_format *format = formats; format < formats + COUNT_OF(formats);
         format++)
        for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++)
            if (text_ends_with(path, format->endings[i]))
                return format;
    return NULL;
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

struct duration_text output_amount(const struct profile *profile, int64_t ns)
{
    if (!profile->info.counts_only)
        return duration_format(ns);
    struct duration_text amount;
    snprintf(amount.text, sizeof(amount.text), "%" PRId64, profile_count(profile, ns));
    return amount;
}

double output_percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
