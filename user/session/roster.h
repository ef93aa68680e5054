/* The PHP processes that have been sampled, and the labels of their samples. */
#pragma once

#include "base/hash.h"
#include "php/runtime.h"
#include "proc/cgroup.h"
#include "sampler/sampler.h"
#include "session/session.h"
#include "symbol/stacks.h"

struct member {
    UT_hash_handle hh;
    pid_t pid;
    uint32_t serial, engine;
    const struct php_runtime *runtime;
    uint64_t bias, lineage;
    bool refused;
    enum jit_presence jit;
    char pool[48];
    struct workload *workload; /* NULL unless a label needs it */
    /* Its last sample's labels, which the next one mostly shares. */
    struct labelling {
        uint32_t tid, script, method, path, profile_number;
    } last;
    uint32_t last_labels;
    bool last_wanted;
};

struct roster;

struct roster *roster_new(const struct session_options *options, const struct names *names);
void roster_free(struct roster *roster);

/* NULL if that very process is not there. */
struct member *roster_find(const struct roster *roster, pid_t pid, uint32_t serial);
/* Adds a process, or brings it up to date. */
struct member *roster_add(struct roster *roster, const struct process_record *record,
                          const struct php_runtime *runtime);
void roster_remove(struct roster *roster, struct member *member);
/* Appends the members that are no longer in the kernel's table. */
void roster_list_gone(const struct roster *roster, const struct sampler *sampler, pid_list *pids);
struct member *roster_find_pid(const struct roster *roster, pid_t pid);
/* Adds the engine of each member to the set. */
void roster_mark_engines(const struct roster *roster, struct engine_set *engines);
/* How many processes were ever added. */
uint64_t roster_total(const struct roster *roster);

/* False if --endpoint leaves the sample out. */
bool roster_label(struct roster *roster, struct profile *profile, struct member *member,
                  const struct sample_header *sample, uint32_t *labels);
/* Later calls pass another profile. */
void roster_forget_profile(struct roster *roster);
