/* The kernel's side of a run: its programs, its maps and the ring. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "proc/status.h"
#include "sampler/outside.h"

struct sampler_options {
    struct config config; /* its flags, PID namespace and cgroup; the sampler sets the rest */
    struct query_keys query_keys;
    int hz;                    /* 0: no timer */
    bool waits;                /* follow the scheduler */
    bool probes;               /* sampler_add_probe() will be called */
    bool growth, limits;       /* with CONFIG_CALLS: also for the allocator, for fatal errors */
    struct walker_rules rules; /* with CONFIG_CALLS; the sampler frees them */
    const struct variable_plan *variables; /* with CONFIG_VARIABLES; it must last */
    uint32_t max_processes;
    const char *pinned;
    record_handler *on_record;
    void *context;
};

struct engine_set {
    bool has[MAX_ENGINES];
};

struct sampler;

/* Loads the programs and starts to follow fork, exec and exit. */
int sampler_open(const struct sampler_options *options, struct sampler **opened,
                 struct error *error);
void sampler_free(struct sampler *sampler);
int sampler_start(struct sampler *sampler, struct error *error);
/* After this the ring gets no more samples. */
void sampler_stop(struct sampler *sampler);
/* If it fails, the timers go on as they were. */
int sampler_set_hz(struct sampler *sampler, int hz, struct error *error);
/* Gives timers to the CPUs that have come online. */
int sampler_follow_cpus(struct sampler *sampler, struct error *error);

enum probe_kind {
    PROBE_REQUEST_START,
    PROBE_REQUEST_END,
    PROBE_CALL,
    PROBE_CURL_OPTION,
    PROBE_UNCAUGHT,
    PROBE_BAILOUT,
    PROBE_ANSWER,
    PROBE_SWITCH_SET,
    PROBE_GROWTH,
    PROBE_HEAP_END,
};

/* In every process that maps the file, now or later. Returns a descriptor: see uprobes.h. */
int sampler_add_probe(struct sampler *sampler, enum probe_kind kind, int file, uint64_t offset,
                      struct error *error);
/* Has this process stop, and send RECORD_HELD, as its first request starts; 0 for none. */
void sampler_hold(struct sampler *sampler, pid_t pid, bool has_launched);
/* How many records of probes the kernel could not send. */
uint64_t sampler_call_losses(const struct sampler *sampler);

/* Readable when the ring wants draining. */
int sampler_fd(const struct sampler *sampler);
/* Passes records to the handler. Returns false if it stopped early, to let other work in. */
bool sampler_drain(struct sampler *sampler);
const struct config *sampler_config(const struct sampler *sampler);
/* Passes a record that user space has made along the path of the ring's. */
void sampler_emit(struct sampler *sampler, const void *record, size_t size);
/* Its definitions of names are emitted. */
struct outside *sampler_outside(struct sampler *sampler);
/* Whether the ring can hold no record from before the names were last forgotten. */
bool sampler_has_only_new_names(const struct sampler *sampler);
/* Each name will be sent again, under a new id, before it is next used. */
void sampler_forget_names(struct sampler *sampler);
void sampler_read_counters(const struct sampler *sampler, struct counters *total);

/* Returns the engine's index, which equal engines share, or 0 past MAX_ENGINES. */
uint32_t sampler_add_engine(struct sampler *sampler, const struct engine *engine);
void sampler_set_value_layout(struct sampler *sampler, uint32_t index,
                              const struct value_layout *layout);
const struct value_layout *sampler_value_layout(const struct sampler *sampler, uint32_t index);
void sampler_set_variable_layout(struct sampler *sampler, uint32_t index,
                                 const struct variable_layout *layout);
const struct variable_layout *sampler_variable_layout(const struct sampler *sampler,
                                                      uint32_t index);
/* Only once no process and no binary has it. */
void sampler_remove_engine(struct sampler *sampler, uint32_t index);
const struct engine *sampler_engine(const struct sampler *sampler, uint32_t index);
/* Adds the engine of each process to the set; with pinned maps, which are their operator's, all. */
void sampler_mark_running_engines(const struct sampler *sampler, struct engine_set *engines);
void sampler_add_binary(struct sampler *sampler, const struct file_key *key,
                        const struct binary *binary);
/* Those with one of these engines, and the refused ones, are examined again at their next exec. */
void sampler_remove_binaries(struct sampler *sampler, const struct engine_set *engines);

bool sampler_get_process(const struct sampler *sampler, pid_t pid, struct process *process);
/* -EEXIST if the kernel has entered it already, -E2BIG past the limit of processes. */
int sampler_add_process(struct sampler *sampler, pid_t pid, const struct process *process);
bool sampler_replace_process(struct sampler *sampler, pid_t pid, const struct process *process);
void sampler_remove_process(struct sampler *sampler, pid_t pid);
void sampler_list_processes(const struct sampler *sampler, pid_list *pids);

struct thread_list {
    ARRAY(uint32_t) tids;
    ARRAY(struct thread) states;
};

bool sampler_get_thread(const struct sampler *sampler, pid_t tid, struct thread *thread);
/* False if the kernel has entered it already, or there is no room. */
bool sampler_add_thread(struct sampler *sampler, pid_t tid, const struct thread *thread);
/* Replaces the contents of `threads`. */
void sampler_list_threads(const struct sampler *sampler, struct thread_list *threads);
/* Reads the states of the listed threads again. Returns false if one of them has ended. */
bool sampler_reread_threads(const struct sampler *sampler, struct thread_list *threads);
