/* The kernel's settings in /proc and /sys. */
#pragma once

#include <stdbool.h>

#define MAX_SAMPLE_RATE_SETTING "/proc/sys/kernel/perf_event_max_sample_rate"

/* False if the file is empty or cannot be read. */
bool setting_read_number(const char *path, long *number);
