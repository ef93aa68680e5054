/* The variables of a snapshot's threads and fibers. */
#pragma once

#include "sink/oneshot.h"

/*
 * The depth in `stack` of each of a sample's innermost frames, or NO_FRAME. They differ where the
 * stack has markers or native frames, or leaves frames out.
 */
struct frame_depths {
    size_t of[MAX_FRAMES_WITH_LOCALS];
};
struct frame_depths frame_depths(const struct symbols *symbols, uint32_t stack,
                                 const struct sample_record *sample, int max_depth);

/* Adds the arguments of the calls in the sample that `outside` made last. */
void arguments_of_stack(const struct outside *outside, const struct php_layout *layout,
                        const struct frame_depths *depths, struct snapshot_thread *thread);
/* Those of the sample that `variables` took last, whose stack this is. */
variable_list variables_of_stack(struct variables *variables, const struct symbols *symbols,
                                 uint32_t stack, int max_depth);
/* Takes the value from each that differs in a second reading. */
void variables_confirm(variable_list *list, const variable_list *again);
/* Whether a local that was asked for is in no thread, and so may be in a fiber. */
bool variables_are_elsewhere(const struct snapshot *snapshot);
