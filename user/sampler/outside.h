/* The walker in user space, for a thread that is waiting and so never ticks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sampler/record.h"

struct outside_thread {
    pid_t pid, tid;
    const struct process *process;
    const struct engine *engine;
    const struct value_layout *value_layout;       /* with CONFIG_CALLS */
    const struct variable_layout *variable_layout; /* with CONFIG_VARIABLES, as is the above */
    uint64_t thread_pointer;                       /* ZTS only */
};

struct ruled_function {
    uint64_t key;
    uint32_t number;
};

/* Rules as the walker needs them. */
struct walker_rules {
    ARRAY(struct rule_paths) paths; /* from number 1 */
    ARRAY(struct ruled_function) functions;
};

struct outside;

/* Definitions of names go to `decoder`, with ids of the series `slot`. `rules` must last. */
struct outside *outside_new(uint32_t slot, const struct query_keys *keys,
                            const struct walker_rules *rules, struct decoder *decoder);
/* For CONFIG_VARIABLES. The plan must last. */
void outside_want_variables(struct outside *outside, const struct variable_plan *plan);
void outside_free(struct outside *outside);

/*
 * Returns 0 and a sample that lasts until the next call, -ENOENT for a thread with no PHP frame,
 * -ENOEXEC for one that runs no PHP, or -EFAULT. The sample is true only if the thread did not run
 * meanwhile: the caller checks that.
 */
int outside_walk(struct outside *outside, const struct config *config,
                 const struct outside_thread *thread, struct sample_record **sample);
/* Passes the last sample on, with its values. */
void outside_emit(struct outside *outside, uint64_t losses);
/* The variables of the last sample; NULL without CONFIG_VARIABLES. */
const struct variables_record *outside_variables(const struct outside *outside);
/* Reads them again, or for a sample from outside_end_stack(). */
const struct variables_record *outside_read_variables(struct outside *outside);
/* Where a frame of the last sample lies in the target; 0 for a call that has no frame. */
uint64_t outside_frame_address(const struct outside *outside, size_t index);
/* The tsrm_ls_cache of the thread that was last walked. */
uint64_t outside_thread_cache(const struct outside *outside);

/*
 * After outside_walk(), these make another sample of that thread, from frames that the caller has
 * found: begin, add each from the leaf, and end. Names found by address are kept from one such
 * sample to the next only with `keeps_names`, which needs the last to have been true.
 */
void outside_begin_stack(struct outside *outside, bool keeps_names);
void outside_add_frame(struct outside *outside, uint64_t address, uint64_t func, uint64_t opline,
                       uint32_t call_info);
/* Both parts last until the next call. */
struct ring_record outside_end_stack(struct outside *outside, enum sample_root root,
                                     uint64_t losses);
/* How many bytes of names it has ever sent. */
size_t outside_sent_bytes(const struct outside *outside);
