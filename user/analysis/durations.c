#include "analysis/durations.h"

#include "base/alloc.h"

#define BITS 6

unsigned duration_bin(int64_t ns, unsigned bits)
{
    uint64_t value = MAX(ns, 0);
    unsigned shift = 63 - __builtin_clzll(value | 1U << bits) - bits;
    return (shift << bits) + (unsigned)(value >> shift);
}

int64_t duration_bin_end(unsigned bin, unsigned bits)
{
    unsigned shift = MAX(bin >> bits, 1) - 1;
    return (int64_t)(((uint64_t)(bin - (shift << bits) + 1) << shift) - 1);
}

static void move_to_bins(struct durations *durations)
{
    int64_t *bins = xcalloc(DURATION_BINS(BITS), sizeof(*bins));
    ARRAY_FOR_EACH (ns, durations->values)
        bins[duration_bin(*ns, BITS)]++;
    free(durations->values.items);
    durations->values.items = bins;
    durations->values.count = durations->values.capacity = DURATION_BINS(BITS);
}

void durations_add(struct durations *durations, int64_t ns)
{
    if (durations->count == EXACT_DURATIONS)
        move_to_bins(durations);
    if (durations->count++ < EXACT_DURATIONS)
        ARRAY_PUSH(durations->values, ns);
    else
        durations->values.items[duration_bin(ns, BITS)]++;
    durations->longest_ns = MAX(durations->longest_ns, ns);
}

static int shortest_first(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

int64_t durations_percentile(struct durations *durations, int percent)
{
    int64_t rank = (int64_t)((durations->count * percent + 99) / 100);
    if (!rank)
        return 0;
    if (durations->count <= EXACT_DURATIONS) {
        ARRAY_SORT(durations->values, shortest_first);
        return durations->values.items[rank - 1];
    }
    unsigned bin = 0;
    while ((rank -= durations->values.items[bin]) > 0)
        bin++;
    int64_t end_ns = duration_bin_end(bin, BITS),
            before_ns = bin ? duration_bin_end(bin - 1, BITS) : 0;
    return MIN(end_ns - (end_ns - before_ns) / 2, durations->longest_ns);
}

void durations_free(struct durations *durations)
{
    ARRAY_FREE(durations->values);
}
