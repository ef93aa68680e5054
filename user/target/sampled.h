/* The PHP processes that have been sampled, and the labels of their samples. */
#pragma once

#include "base/hash.h"
#include "php/fpm_title.h"
#include "php/runtime.h"
#include "proc/cgroup.h"
#include "symbol/conditions.h"
#include "symbol/stacks.h"

struct sampled_process {
    UT_hash_handle hh;
    pid_t pid;
    uint32_t serial, engine;
    const struct php_runtime *runtime;
    uint64_t bias, lineage;
    bool refused;
    bool is_wanted, is_counted; /* by --match */
    int64_t matched_ns;
    bool has_no_jit;
    char pool[FPM_POOL_SIZE];
    struct workload *workload; /* NULL unless a label needs it */
    char *script;              /* the last that a label named, or NULL */
    /* Its last sample's labels, which the next one mostly shares. */
    struct labelling {
        uint32_t tid, script, generation;
    } last;
    uint32_t last_labels;
    uint64_t watch; /* the lookout's key of its group and lineage; 0 until that is made */
};

struct sampled {
    unsigned labels; /* LABEL_BITs; the endpoint is its request's to give */
    struct sampled_process *by_pid;
    uint64_t total; /* how many were ever wanted */
};

void sampled_free(struct sampled *sampled);
struct sampled_process *sampled_find(const struct sampled *sampled, pid_t pid);
/* Adds a process, or brings it up to date. An earlier holder of its PID has been removed. */
struct sampled_process *sampled_add(struct sampled *sampled, const struct process_record *record,
                                    const struct php_runtime *runtime);
void sampled_remove(struct sampled *sampled, struct sampled_process *process);
/* Sets those that tell its group. One that it lacks is NULL or "". */
void sampled_group_labels(const struct sampled_process *process, const char *values[LABEL_COUNT]);
struct group_name sampled_group(const struct sampled_process *process);
uint32_t sampled_labels(const struct sampled *sampled, struct sampled_process *process,
                        const struct names *names, struct symbols *symbols,
                        const struct sample_record *sample);
