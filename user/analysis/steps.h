/* One request in time order, with the events that belong together as one step. */
#pragma once

#include "analysis/activities.h"

struct step {
    int64_t start_ns, ns;
    uint32_t activity; /* 0: not known */
    uint32_t count;    /* of calls */
    /* A call is one step, whether it runs or waits. */
    enum thread_state state;
};

typedef ARRAY(struct step) step_list;

/* Of the request that was measured last. ARRAY_FREE the result. */
step_list steps_of(struct activities *activities, const struct request_record *request);
/* Keeps the longest, in their order. */
void steps_keep_longest(step_list *steps, size_t most);
