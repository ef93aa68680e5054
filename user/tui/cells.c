#include "tui/cells.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

size_t cells_columns(const struct profile *profile, const struct table_query *query,
                     struct table_column columns[MAX_COLUMNS])
{
    bool labels = table_shows_labels(query);
    size_t count = 0;
    columns[count++] =
        (struct table_column){labels ? "SHARE" : "SELF%", SORT_SELF, .shows = CELL_SHARE};
    bool is_bytes = profile_is_bytes(&profile->info);
    if (profile->info.mode == MODE_WALL) {
        columns[count++] = (struct table_column){"RUNNING", SORT_COUNT, .shows = CELL_RUNNING_TIME};
        columns[count++] = (struct table_column){"WAITING", SORT_WAITING, .shows = CELL_TIME};
        columns[count++] =
            (struct table_column){"FOR-CPU", SORT_COUNT, .shows = CELL_RUNNABLE_TIME};
    } else {
        columns[count++] = (struct table_column){!labels    ? "SELF"
                                                 : is_bytes ? "GROWN"
                                                            : "TIME",
                                                 SORT_SELF, .shows = CELL_TIME};
    }
    if (!labels) {
        columns[count++] = (struct table_column){"TOTAL%", SORT_TOTAL, .shows = CELL_SHARE};
        columns[count++] = (struct table_column){"TOTAL", SORT_TOTAL, .shows = CELL_TIME};
    }
    static const struct table_column memory[] = {
        {"USAGE", SORT_COUNT, CELL_MEMORY, USAGE_SIZE},
        {"PEAK", SORT_COUNT, CELL_MEMORY, USAGE_PEAK},
        {"LIMIT", SORT_COUNT, CELL_MEMORY, USAGE_LIMIT},
        {"OUTSIDE", SORT_COUNT, CELL_MEMORY, USAGE_OUTSIDE_HEAP}};
    for (size_t i = 0; i < COUNT_OF(memory) && table_shows_memory(query); i++)
        columns[count++] = memory[i];
    return count;
}

static int64_t time_in(const struct table_column *column, const struct table_row *row)
{
    if (column->shows == CELL_RUNNING_TIME)
        return row->self_ns - row->waiting_ns - row->runnable_ns;
    if (column->shows == CELL_RUNNABLE_TIME)
        return row->runnable_ns;
    if (column->sort == SORT_WAITING)
        return row->waiting_ns;
    return column->sort == SORT_TOTAL ? row->total_ns : row->self_ns;
}

static void append_memory(struct buffer *out, const struct table_column *column,
                          const struct table_row *row)
{
    uint64_t bytes;
    if (!row || !row->usage)
        buffer_printf(out, "%10s", row ? "-" : column->title);
    else if (usage_figure(row->usage, column->figure, &bytes))
        buffer_printf(out, "%10s", text_of_bytes(bytes).text);
    else
        buffer_printf(out, "%10s", row->usage->no_heap ? "?" : "none");
}

void cells_append(struct buffer *out, const struct table_column *column, const struct table *table,
                  const struct table_row *row)
{
    if (column->shows == CELL_MEMORY) {
        append_memory(out, column, row);
        return;
    }
    int width = column->shows == CELL_SHARE ? 7 : 9 + table->is_bytes;
    int64_t ns = row ? time_in(column, row) : 0;
    if (!ns)
        buffer_printf(out, "%*s", width, row ? "-" : column->title);
    else if (column->shows == CELL_SHARE)
        buffer_printf(out, "%*.1f%%", width - 1, 100.0 * (double)ns / (double)table->total_ns);
    else
        buffer_printf(out, "%*s", width,
                      table->is_bytes ? text_of_bytes(ns).text : duration_format(ns).text);
}

const char *cells_name_title(const struct table_query *query)
{
    static const char *const titles[VIEW_COUNT] = {"FUNCTION", "LINE", "ENDPOINT", "PID"};
    return titles[query->function ? VIEW_FUNCTIONS : query->view];
}

void cells_append_load(struct buffer *out, const struct profile *profile, const struct table *table)
{
    const struct profile_info *info = &profile->info;
    if (table->is_bytes) {
        buffer_printf(out, "memory, last %s: heaps grew by %s",
                      duration_format(info->duration_ns).text, text_of_bytes(table->total_ns).text);
        return;
    }
    double span = (double)MAX(info->duration_ns, 1);
    double running = (double)(table->total_ns - table->waiting_ns - table->runnable_ns) / span;
    double waiting = (double)table->waiting_ns / span;
    buffer_printf(out, "%s time, last %s: ", profile_mode_name(info->mode),
                  duration_format(info->duration_ns).text);
    if (info->mode == MODE_OFFCPU)
        buffer_printf(out, "%.2f threads waiting", waiting);
    else
        buffer_printf(out, "%.2f threads running", running);
    if (info->mode == MODE_WALL)
        buffer_printf(out, ", %.2f waiting", waiting);
    if (info->mode != MODE_CPU)
        buffer_printf(out, ", %.2f for a CPU", (double)table->runnable_ns / span);
}

void cells_append_tally(struct buffer *out, const struct top_status *status)
{
    buffer_printf(out, "%" PRIu64 " process%s, %" PRIu64 " sample%s, %" PRIu64 " lost",
                  status->processes, status->processes == 1 ? "" : "es", status->kept,
                  text_plural(status->kept), status->lost);
    if (status->lost)
        buffer_printf(out, " (%s)", status->loss);
}

void cells_append_largest(struct buffer *out, const struct top_status *status)
{
    const struct usage *usage = &status->largest;
    if (usage->pid)
        buffer_printf(out, "largest heap: pid %d uses %s, peak %s, limit %s", usage->pid,
                      text_of_bytes(usage->size).text, text_of_bytes(usage->peak).text,
                      usage->limit ? text_of_bytes(usage->limit).text : "none");
}

void cells_print_table(FILE *out, const struct profile *profile, const struct table_query *query,
                       const struct top_status *status, size_t rows)
{
    struct table table = table_build(profile, query);
    struct table_column columns[MAX_COLUMNS];
    size_t column_count = cells_columns(profile, query, columns);
    struct buffer text = {0};

    char clock[16];
    struct tm local;
    time_t now = time(NULL);
    strftime(clock, sizeof(clock), "%T", localtime_r(&now, &local));
    buffer_printf(&text, "%s  ", clock);
    cells_append_load(&text, profile, &table);
    buffer_append_text(&text, "; so far ");
    cells_append_tally(&text, status);
    buffer_append_text(&text, status->largest.pid ? "; " : "");
    cells_append_largest(&text, status);

    for (size_t line = 0; line <= MIN(rows, table.rows.count); line++) {
        const struct table_row *row = line ? &table.rows.items[line - 1] : NULL;
        buffer_append_text(&text, "\n");
        for (size_t i = 0; i < column_count; i++)
            cells_append(&text, &columns[i], &table, row);
        buffer_printf(&text, "  %s", row ? row->name : cells_name_title(query));
        if (row && row->detail[0])
            buffer_printf(&text, " (%s)", row->detail);
    }
    fprintf(out, "%s\n\n", buffer_text(&text));
    buffer_free(&text);
    table_free(&table);
}
