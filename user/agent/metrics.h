/* The agent's state in Prometheus's text format. */
#pragma once

#include "push/courier.h"
#include "session/tally.h"

struct metrics {
    struct tally tally;
    int hz, wanted_hz;
    double cpu_budget;
    int64_t process_cpu_ns, kernel_cpu_ns;
    uint64_t intervals, reloads, failed_reloads;
    bool has_sink[SINK_KINDS];
    struct courier_counts sinks[SINK_KINDS];
};

void metrics_write(const struct metrics *metrics, struct buffer *out);
