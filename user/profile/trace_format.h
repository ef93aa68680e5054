/* What the writer and the readers of traces agree on. */
#pragma once

#include "profile/profile.h"

#define TRACE_FORMAT_NAME "phpperf trace"
#define TRACE_FORMAT_VERSION 1

/* "php", "internal", "native", "kernel", "marker", "wait" */
const char *trace_kind_name(enum function_kind kind);
bool trace_kind_parse(const char *name, enum function_kind *kind);

struct trace_time {
    char text[48];
};
/* "2026-03-01T14:05:09.123456Z" */
struct trace_time trace_time_format(int64_t epoch_ns);
/* Also takes a space for the T, no fraction or no seconds, and +01:00. With no zone it is local. */
bool trace_time_parse(const char *text, int64_t *epoch_ns);
