/* Which processes a run is about: finding them at the start, again later, and seeing them end. */
#pragma once

#include "proc/cgroup.h"
#include "session/launch.h"
#include "session/session.h"
#include "session/tracker.h"

struct scope {
    const struct target *target;
    struct cgroup cgroup;
    struct launch launch;
    pid_list roots;
    ARRAY(int) living; /* a pidfd of each root that has not ended */
};

/* Checks the target, and puts in `config` what the kernel must know of it. */
int scope_open(struct scope *scope, const struct target *target, struct config *config,
               struct error *error);
void scope_close(struct scope *scope);
/* Enters the target's processes in the kernel's table. A command is forked, and waits. */
int scope_enter(struct scope *scope, struct tracker *tracker, const sigset_t *mask,
                struct error *error);
/* Repairs what lost events have left out. */
void scope_rescan(struct scope *scope, struct tracker *tracker);
void scope_root_ended(struct scope *scope, int pidfd);
bool scope_has_ended(const struct scope *scope, const struct sampler *sampler);
/* "PID 12", "php a.php", ... The caller frees it. */
char *scope_describe(const struct scope *scope);
