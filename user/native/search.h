#pragma once

#include <stddef.h>
#include <stdint.h>

/* Of sorted items that each begin with a uint64_t address, how many are at or below `address`. */
static inline size_t count_at_or_below(const void *items, size_t count, size_t item_size,
                                       uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
