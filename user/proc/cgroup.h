/* Control groups, v1 and v2. */
#pragma once

#include "base/error.h"
#include "proc/status.h"

struct cgroup {
    char *folder;
    uint64_t id;
    uint32_t hierarchy; /* as in /proc/PID/cgroup: 0 for v2 */
};

/* `path` is a folder of a cgroup file system, or a path as /proc/PID/cgroup shows it. */
int cgroup_open(const char *path, struct cgroup *cgroup, struct error *error);
void cgroup_close(struct cgroup *cgroup);
/* Appends the processes in it and below it. */
void cgroup_list_processes(const struct cgroup *cgroup, pid_list *pids);

/* What a process's cgroups say of where it runs; "" for what they do not. */
struct workload {
    char container[64]; /* the first 12 digits of its id, or an LXC container's name */
    char pod[40];       /* a Kubernetes pod's uid */
    char unit[128];     /* "php8.2-fpm.service" */
};

/* `text` is what /proc/PID/cgroup holds. */
void workload_parse(const char *text, struct workload *workload);
int workload_read(pid_t pid, struct workload *workload);
