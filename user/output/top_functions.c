#include "output/output.h"

#include <string.h>

#include "profile/times.h"
#include "symbol/frames.h"

void output_print_time(FILE *out, const struct profile *profile, int64_t ns)
{
    fprintf(out, "%5.1f%% %9s  ", output_percent(ns, profile_total(profile)),
            output_amount(profile, ns).text);
}

void output_top_functions(FILE *out, const struct profile *profile,
                          const struct output_options *options, size_t rows)
{
    time_rows times =
        profile_times(profile, options->lines ? TIME_BY_LINE : TIME_BY_FUNCTION, NULL);
    bool any_waiting = false;
    ARRAY_FOR_EACH (row, times)
        any_waiting |= row->self_waiting_ns > 0;

    const char *unit = profile_is_time(&profile->info) ? "time" : profile->info.column.name;
    if (strlen(unit) > strlen("1234.5 ms"))
        unit = profile->info.column.unit;
    if (times.count)
        fprintf(out, "%6s %9s  %6s %9s  %sfunction\n", "self", unit, "total", unit,
                any_waiting ? "  waiting  " : "");
    struct buffer name = {0};
    for (size_t i = 0; i < MIN(rows, times.count); i++) {
        const struct time_row *row = &times.items[i];
        output_print_time(out, profile, row->self_ns);
        output_print_time(out, profile, row->total_ns);
        if (any_waiting)
            fprintf(out, "%9s  ",
                    row->self_waiting_ns ? output_amount(profile, row->self_waiting_ns).text : "-");
        buffer_clear(&name);
        symbol_append_frame_name(&name, profile->symbols, row->frame, options->lines);
        fprintf(out, "%s\n", buffer_text(&name));
    }
    buffer_free(&name);
    ARRAY_FREE(times);
}
