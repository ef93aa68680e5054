#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* CLOCK_MONOTONIC, which is also bpf_ktime_get_ns()'s clock. */
int64_t clock_now_ns(void);
int64_t clock_epoch_ns(void);
/* A time since 1970 as a time of clock_now_ns(). */
int64_t clock_from_epoch_ns(int64_t epoch_ns);
int64_t clock_process_cpu_ns(void);
int64_t clock_thread_cpu_ns(void);
/* When this process began to run, by clock_now_ns(). */
int64_t clock_program_start_ns(void);

#define DURATION_EXAMPLES "200ms, 30s, 5m or 1h"
/* Parses a positive number with the unit us, ms, s, m, h or d; with none it is seconds. */
bool duration_parse(const char *text, int64_t *ns);

struct duration_text {
    char text[24];
};
/* "850 us", "12.3 ms", "4.2 s", "3m07s", "2h05m" */
struct duration_text duration_format(int64_t ns);
