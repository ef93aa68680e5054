/* What reading a trace in text and in JSON lines have in common. */
#pragma once

#include "input/reading.h"

struct trace_header {
    long long version, period_ns, whole_runs;
    const char *mode;
};

struct trace_fields {
    const char *time;
    long long pid, tid, weight_ns;
};

/* Traces that were joined have several headers. */
int trace_take_header(struct reading *reading, const struct trace_header *header);
/* Adds the frames and labels that were pushed, leaf first. */
int trace_take_sample(struct reading *reading, const struct trace_fields *fields);
/* For a trace that `head` or a full disk has cut. */
int trace_drop_last_sample(struct reading *reading);
