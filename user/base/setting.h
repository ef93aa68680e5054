/* Numbers from /proc, /sys and the environment. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define MAX_SAMPLE_RATE_SETTING "/proc/sys/kernel/perf_event_max_sample_rate"

/* False if the file is empty or cannot be read. */
bool setting_read_number(const char *path, long *number);
/* Leaves `*number` as it is if the variable is not set. */
int setting_from_environment(const char *name, long least, long most, long *number,
                             struct error *error);
