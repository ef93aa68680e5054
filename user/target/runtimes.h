/* The PHP runtimes of a run: which engine in the kernel each is, and which were refused. */
#pragma once

#include "target/probes.h"

#define MAX_REFUSALS 16

/* What the summary says of a runtime. It outlasts the runtime. */
struct runtime_summary {
    char *version, *sapi, *path, *layout_source;
    bool checked;
};

struct known_runtime {
    const struct php_runtime *php;
    uint32_t engine;
    size_t summary; /* its index, which may be past the last */
    bool checked;   /* against some live process */
    bool is_marked; /* its requests are probed, or cannot be */
    uint64_t refused_lineage;
};

struct runtimes {
    struct sampler *sampler;
    struct probes probes;
    bool times_requests;
    bool has_launched; /* else no probe is set before a process's settings have been read */
    ARRAY(struct known_runtime) known;
    ARRAY(struct runtime_summary) summaries; /* of the first MAX_SUMMARIES */
    ARRAY(char *) refusals;                  /* distinct reasons */
    size_t refusals_shown;
    /* For sweep.c. By engine, the sweeps since its last use. */
    uint8_t idle_sweeps[MAX_ENGINES];
    size_t left_by_sweep;
    int64_t last_sweep_ns;
};

void runtimes_free(struct runtimes *runtimes);
/* Returns the index of its engine, or ENGINE_REFUSED past the limit of those. */
uint32_t runtimes_add(struct runtimes *runtimes, const struct php_runtime *php);
/* Probes requests from the file alone, so that a process's first is seen. NULL is every PHP. */
void runtimes_mark_requests(struct runtimes *runtimes, const struct php_runtime *php);
/* The first runtime with this engine, or NULL. It lasts until the next addition or sweep. */
struct known_runtime *runtimes_find(const struct runtimes *runtimes, uint32_t engine);
/* Whether the process may be sampled. The first of a runtime is checked against its layout. */
bool runtimes_check(struct runtimes *runtimes, pid_t pid, const struct process *process);
void runtimes_refuse(struct runtimes *runtimes, const char *reason);
/* Warns of those that are new. */
void runtimes_show_refusals(struct runtimes *runtimes);
/* What user/php needs to look into a process that has an engine. */
struct php_process runtimes_process(const struct runtimes *runtimes, pid_t pid,
                                    const struct process *process);
