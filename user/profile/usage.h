/* The memory of PHP processes at one moment, in bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

#define USAGE_POOL_SIZE 336

struct usage {
    pid_t pid;
    char name[12];              /* the same as text */
    char pool[USAGE_POOL_SIZE]; /* clean text, or "" */
    uint64_t resident;
    const char *no_heap; /* why the rest is not known, and so 0; or NULL. It lasts for ever */
    uint64_t size, peak, real_size;
    uint64_t limit;        /* 0: none */
    uint64_t outside_heap; /* its own memory, resident or swapped, beyond real_size */
};

typedef ARRAY(struct usage) usage_list;

/* The figures in the order that tables and files have them. */
enum usage_figure {
    USAGE_SIZE,
    USAGE_PEAK,
    USAGE_REAL_SIZE,
    USAGE_LIMIT,
    USAGE_RESIDENT,
    USAGE_OUTSIDE_HEAP,
    USAGE_FIGURES
};

/* "usage", "peak", "real", "limit", "resident", "outside_heap" */
const char *usage_figure_name(enum usage_figure figure);
/* False if it is not known, or there is no limit. */
bool usage_figure(const struct usage *usage, enum usage_figure figure, uint64_t *bytes);
