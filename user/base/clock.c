#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/array.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_epoch_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_from_epoch_ns(int64_t epoch_ns)
{
    return epoch_ns - (clock_epoch_ns() - clock_now_ns());
}

int64_t clock_process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t clock_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static int64_t program_start_ns;

static __attribute__((constructor)) void note_program_start(void)
{
    /* The CPU time so far is the dynamic loader's. */
    program_start_ns = clock_now_ns() - clock_process_cpu_ns();
}

int64_t clock_program_start_ns(void)
{
    return program_start_ns;
}

bool duration_parse(const char *text, int64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3}, {"ms", 1e6},   {"s", 1e9},    {"", 1e9},
                 {"m", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    const double ten_years = 3.2e17;
    char *unit;
    double number = strtod(text, &unit);
    if (unit != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double value = number * units[i].ns;
        if (!strcmp(unit, units[i].name) && value >= 1 && value <= ten_years) {
            *ns = (int64_t)(value + 0.5);
            return true;
        }
    }
    return false;
}

struct duration_text duration_format(int64_t ns)
{
    struct duration_text out;
    int seconds = (int)MIN(ns / NS_PER_S, INT32_MAX);
    if (ns < NS_PER_MS)
        snprintf(out.text, sizeof(out.text), "%d us", (int)(ns / 1000));
    else if (ns < NS_PER_S)
        snprintf(out.text, sizeof(out.text), "%.1f ms", (double)ns / 1e6);
    else if (seconds < 60)
        snprintf(out.text, sizeof(out.text), "%.1f s", (double)ns / 1e9);
    else if (seconds < 3600)
        snprintf(out.text, sizeof(out.text), "%dm%02ds", seconds / 60, seconds % 60);
    else
        snprintf(out.text, sizeof(out.text), "%dh%02dm", seconds / 3600, seconds / 60 % 60);
    return out;
}
