/* GCC moves a function's rare paths to a part of their own, which a stripped file does not name. */
#pragma once

#include "native/table.h"

struct code_range {
    uint64_t start, size;
};

/* The cold part of `function`; its size is 0 if there is none. Addresses are link-time ones. */
struct code_range native_find_cold_part(const struct unwind_table *table,
                                        struct code_range function);
