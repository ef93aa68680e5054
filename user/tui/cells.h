/* A table as text: what the screen and the plain output have in common. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "tui/table.h"

/* The run's tally, since its start. */
struct top_status {
    uint64_t kept, lost, processes;
    const char *loss;     /* what explains most of `lost` */
    struct usage largest; /* the process with the largest heap; its pid is 0 if none is known */
};

#define MAX_COLUMNS 8

struct table_column {
    const char *title;
    enum table_sort sort;
    enum {
        CELL_SHARE,
        CELL_TIME,
        CELL_RUNNING_TIME,
        CELL_RUNNABLE_TIME,
        CELL_MEMORY
    } shows;
    enum usage_figure figure;
};

/* The columns of numbers, ahead of the name. Returns how many. */
size_t cells_columns(const struct profile *profile, const struct table_query *query,
                     struct table_column columns[MAX_COLUMNS]);
/* With a NULL row, the column's title. Each has the column's width. */
void cells_append(struct buffer *out, const struct table_column *column, const struct table *table,
                  const struct table_row *row);
const char *cells_name_title(const struct table_query *query);
/* "cpu, last 30.0 s: 1.95 threads running" */
void cells_append_load(struct buffer *out, const struct profile *profile,
                       const struct table *table);
/* "5940 samples, 0 lost, 4 processes" */
void cells_append_tally(struct buffer *out, const struct top_status *status);
/* "largest heap: pid 4120 uses 10.4 MiB, peak 40.4 MiB, limit 200.0 MiB"; or nothing. */
void cells_append_largest(struct buffer *out, const struct top_status *status);

/* Prints the first `rows` rows under a heading. */
void cells_print_table(FILE *out, const struct profile *profile, const struct table_query *query,
                       const struct top_status *status, size_t rows);
