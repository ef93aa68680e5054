/* How a cgroup's limit of CPU time has held its processes back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Since the cgroup was made. */
struct quota_usage {
    int64_t periods, throttled_periods; /* of those in which it had work */
    int64_t throttled_ns;               /* summed over the CPUs */
};

/* The path of cpu.stat in the process's innermost cgroup that has a limit, or NULL. Free it. */
char *quota_find(pid_t pid);
/* The same, given what /proc/PID/cgroup holds, and where the cgroup file systems are mounted. */
char *quota_find_in(const char *cgroups, const char *mounts);
bool quota_read(const char *path, struct quota_usage *usage);
