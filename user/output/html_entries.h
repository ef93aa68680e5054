/* A profile's entries in the page, merged where its controls do not tell them apart. */
#pragma once

#include <stdio.h>

#include "output/flame.h"
#include "output/html_calls.h"

/* The names that entries are numbered by. Both profiles of a comparison add to the same. */
struct entry_labels {
    struct intern_table endpoints, packages;
};

/*
 * Writes what web/data.js calls Entries. `positions` has each node's place in the page's array.
 * `calls` is by entry, or NULL.
 */
void html_write_entries(FILE *out, const struct flame *flame, enum call_side side,
                        const uint32_t *positions, const struct entry_calls *calls,
                        struct entry_labels *labels);
/* What web/data.js calls Slices; NULL if there are too few to choose among. */
json_t *html_slices(const struct flame *flame);
