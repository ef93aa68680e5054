/* What reading a trace in text and in JSON lines have in common. */
#pragma once

#include "input/reading.h"

struct trace_header {
    long long version, period_ns, whole_runs;
    const char *mode;
};

struct trace_fields {
    const char *time;
    const char *call_counts; /* only in the record that ends a trace with calls */
    long long pid, tid, weight_ns, calls;
};

/* Traces that were joined have several headers. */
int trace_take_header(struct reading *reading, const struct trace_header *header);
/* Adds the frames and labels that were pushed, leaf first. */
int trace_take_sample(struct reading *reading, const struct trace_fields *fields);
/* Counts that the trace has not vouched for by its end may lack some calls. */
void trace_end(struct reading *reading);
/* For a trace that `head` or a full disk has cut. */
int trace_drop_last_sample(struct reading *reading);
