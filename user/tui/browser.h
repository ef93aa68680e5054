/* The interactive table: where the user is in it, and what each key does. */
#pragma once

#include "tui/cells.h"

#define MAX_FILTER 128
#define MAX_PAGES 32

/* Opening a row adds a page; going back removes it. */
struct page {
    enum table_view view, focus_view;
    char *function, *focus; /* as in struct table_query */
    char filter[MAX_FILTER];
    size_t selected, first_shown; /* rows */
    /* Once the user has left the top row, the selection stays with this row as it moves. */
    char *selected_name, *selected_detail;
    enum row_section selected_section;
};

struct browser {
    struct page pages[MAX_PAGES];
    size_t depth; /* the index of the page shown */
    enum table_sort sort;
    bool typing_filter;
    const struct profile *live;
    struct profile *paused; /* a copy of `live` as it was; or NULL */
    struct top_status status;
    usage_list memory;
    struct table_query query; /* of the page shown */
    struct table table;
};

enum browser_request {
    BROWSER_GOES_ON,
    BROWSER_RESET,
    BROWSER_QUIT
};

void browser_init(struct browser *browser, const struct table_query *query);
void browser_free(struct browser *browser);
/* `profile` must last, unchanged, until the next call. */
void browser_update(struct browser *browser, const struct profile *profile,
                    const struct top_status *status);
/* Whether the view needs the memory of the workers, which the caller puts in `memory` and then
 * updates. */
bool browser_wants_memory(const struct browser *browser);
/* Handles the keys that are waiting. */
enum browser_request browser_read_keys(struct browser *browser);

static inline const struct profile *browser_profile(const struct browser *browser)
{
    return browser->paused ? browser->paused : browser->live;
}
