/* `oneshot --fibers`: the stacks of suspended fibers and generators. */
#pragma once

#include "sink/oneshot.h"

/* After oneshot_run(): adds those of each thread in the snapshot. */
void fibers_add(struct session *session, const struct oneshot_options *options,
                struct snapshot *snapshot);
