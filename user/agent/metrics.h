/* The agent's state in Prometheus's text format. */
#pragma once

#include "push/sender.h"
#include "session/tally.h"

struct metrics {
    struct tally tally;
    int hz, wanted_hz;
    double cpu_budget;
    int64_t process_cpu_ns, kernel_cpu_ns;
    uint64_t intervals, reloads, failed_reloads;
    bool has_destination[DESTINATION_KINDS];
    struct sender_counts destinations[DESTINATION_KINDS];
};

void metrics_write(const struct metrics *metrics, struct buffer *out);
