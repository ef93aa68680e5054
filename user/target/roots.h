/* Which processes a run is about: finding them at the start, again later, and seeing them end. */
#pragma once

#include "proc/cgroup.h"
#include "target/launch.h"
#include "target/tracker.h"

/* Exactly one of pids, all, cgroup and command is set. */
struct target {
    ARRAY(pid_t) pids;
    bool all;
    const char *cgroup;
    char **command;
    const char *match; /* a regular expression for command lines; it narrows any of those */
    struct php_finder_options finder;
};

struct roots {
    const struct target *target;
    struct cgroup cgroup;
    struct launch launch;
    regex_t match;
    pid_list pids;
    int64_t last_ended_ns;
    bool has_told_of_descendants;
    ARRAY(int) living; /* a pidfd of each root that has not ended */
};

int roots_compile_match(const char *pattern, regex_t *match, struct error *error);
/* Checks the target, and puts in `config` what the kernel must know of it. */
int roots_open(struct roots *roots, const struct target *target, struct config *config,
               struct error *error);
void roots_close(struct roots *roots);
/* Appends its processes as they are now, whatever their command lines. */
void roots_list(const struct roots *roots, pid_list *pids);
/* The command waits for launch_release(). */
int roots_fork_command(struct roots *roots, const sigset_t *mask, bool may_be_held,
                       struct error *error);
/* Enters the target's processes in the kernel's table. A command is forked, and waits. */
int roots_enter(struct roots *roots, struct tracker *tracker, const sigset_t *mask,
                struct error *error);
/* Repairs what lost events have left out. */
void roots_rescan(struct roots *roots, struct tracker *tracker);
void roots_end_one(struct roots *roots, int pidfd);
/* And all their descendants. Of a command, it says once that it waits for those. */
bool roots_have_ended(struct roots *roots, const struct sampler *sampler);
/* "PID 12", "php a.php", ... The caller frees it. */
char *roots_describe(const struct roots *roots);
