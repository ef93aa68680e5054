#include "output/usage.h"

#include <inttypes.h>

#include "base/text.h"

void usage_print_table(FILE *out, const usage_list *list, size_t rows)
{
    fprintf(out, "%8s", "pid");
    for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++)
        fprintf(out, "  %9s", figure == USAGE_OUTSIDE_HEAP ? "outside" : usage_figure_name(figure));
    fputc('\n', out);
    for (size_t i = 0; i < MIN(rows, list->count); i++) {
        const struct usage *usage = &list->items[i];
        fprintf(out, "%8d", usage->pid);
        for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++) {
            uint64_t bytes;
            const char *unknown = usage->no_heap ? "?" : "none";
            fprintf(out, "  %9s",
                    usage_figure(usage, figure, &bytes) ? text_of_bytes(bytes).text : unknown);
        }
        if (*usage->pool)
            fprintf(out, "  pool %s", usage->pool);
        if (usage->no_heap)
            fprintf(out, "  %s", usage->no_heap);
        fputc('\n', out);
    }
    if (list->count > rows)
        fprintf(out, "  and %zu smaller, which --memory lists\n", list->count - rows);
}

json_t *usage_json(const usage_list *list)
{
    json_t *processes = json_array();
    ARRAY_FOR_EACH (usage, *list) {
        json_t *json = json_pack("{si ss? ss?}", "pid", usage->pid, "pool",
                                 *usage->pool ? usage->pool : NULL, "no_heap", usage->no_heap);
        for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++) {
            char key[32];
            uint64_t bytes;
            snprintf(key, sizeof(key), "%s_bytes", usage_figure_name(figure));
            json_object_set_new(json, key,
                                usage_figure(usage, figure, &bytes)
                                    ? json_integer((json_int_t)bytes)
                                    : json_null());
        }
        json_array_append_new(processes, json);
    }
    return processes;
}

void usage_append_fields(struct buffer *out, bool json, const struct usage *usage)
{
    uint64_t bytes;
    for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++)
        if (usage_figure(usage, figure, &bytes))
            buffer_printf(out, json ? ",\"%s_bytes\":%" PRIu64 : " %s_bytes=%" PRIu64,
                          usage_figure_name(figure), bytes);
}
