/* Percentiles of any number of durations, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* Up to this many give exact percentiles; more are counted in bins, and right to within 1%. */
#define EXACT_DURATIONS 4096

/* A zeroed one is empty. */
struct durations {
    uint64_t count;
    int64_t longest_ns;
    ARRAY(int64_t) values; /* each duration, or else the count of each bin */
};

void durations_add(struct durations *durations, int64_t ns);
/* The least duration that at least this percentage do not exceed. */
int64_t durations_percentile(struct durations *durations, int percent);
void durations_free(struct durations *durations);

/* Bins that split each doubling of a time into 1 << bits. */
#define DURATION_BINS(bits) ((64 - (bits)) << (bits))
unsigned duration_bin(int64_t ns, unsigned bits);
/* The longest time in a bin. */
int64_t duration_bin_end(unsigned bin, unsigned bits);
