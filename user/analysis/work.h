/* What kind of work each stack of a store stands for, from the names of its frames. */
#pragma once

#include "analysis/costs.h"

struct work {
    uint32_t function; /* that began it */
    uint8_t cost;      /* up to COST_CONNECTING; COST_ALL for none */
    bool is_searching : 1, is_checking : 1, is_in_xdebug : 1;
};

/* By stack. Free it. */
struct work *work_of_stacks(const struct symbols *symbols);
