/* The rows that `top` shows of a profile. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"
#include "profile/usage.h"

enum table_view {
    VIEW_FUNCTIONS,
    VIEW_LINES,
    VIEW_ENDPOINTS,
    VIEW_WORKERS,
    VIEW_COUNT
};

enum table_sort {
    SORT_SELF,
    SORT_TOTAL,
    SORT_WAITING,
    SORT_NAME,
    SORT_COUNT
};

extern const char *const table_view_names[VIEW_COUNT];
extern const char *const table_sort_names[SORT_COUNT];

struct table_query {
    enum table_view view;
    enum table_sort sort;
    const char *filter;   /* a part of a row's name or detail, in any case; or NULL */
    const char *function; /* if set, the rows are its callers, callees and lines */
    /* If `focus` is set, only the time of that row of the view `focus_view` counts. */
    enum table_view focus_view;
    const char *focus;
    /* If set, the workers have their memory, and the idle ones a row. It must outlast the table. */
    const usage_list *memory;
};

/* In the order shown. */
enum row_section {
    SECTION_MAIN,
    SECTION_CALLERS,
    SECTION_CALLEES,
    SECTION_LINES,
    SECTION_COUNT
};

struct table_row {
    const char *name; /* the profile's */
    char *detail;     /* where a function is; what an endpoint or a worker does most */
    enum function_kind kind;
    enum row_section section;
    /* A caller's times are those that the opened function spent for it. */
    int64_t self_ns, total_ns;
    int64_t waiting_ns, runnable_ns; /* parts of self_ns: blocked, and waiting for a CPU */
    const struct usage *usage;       /* of a worker, or NULL */
};

struct table {
    ARRAY(struct table_row) rows;
    int64_t total_ns, waiting_ns, runnable_ns; /* of the focus, whatever the filter */
    bool is_bytes;                             /* and not time */
    size_t section_sizes[SECTION_COUNT];       /* as built */
    size_t section_limit;                      /* 0 unless it was fitted */
};

/* The table lasts no longer than the profile. */
struct table table_build(const struct profile *profile, const struct table_query *query);
/* Shortens the longest sections so that all of them show within about that many rows. */
void table_fit_sections(struct table *table, size_t rows);
void table_free(struct table *table);
/* Whether the rows are endpoints or workers, which have one time and not two. */
bool table_shows_labels(const struct table_query *query);
bool table_shows_memory(const struct table_query *query);
