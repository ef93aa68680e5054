/* The memory of the host's PHP by service, as a series for each process would have no bound. */
#pragma once

#include "agent/services.h"
#include "sink/usage.h"

struct service_memory {
    char *name;
    uint64_t processes, without_heap;
    uint64_t sums[USAGE_FIGURES], highest[USAGE_FIGURES];
    bool is_known[USAGE_FIGURES];
    double nearest_to_limit; /* the highest real size as a part of its limit */
};

/* A zeroed one has read nothing yet. */
struct host_memory {
    ARRAY(struct service_memory) services;
    int64_t next_read_ns;
};

/* Reads each process that has been sampled, unless that was done a moment ago. */
void host_memory_update(struct host_memory *memory, struct tracker *tracker,
                        const struct agent_config *config, struct recent *made_up);
void host_memory_free(struct host_memory *memory);
