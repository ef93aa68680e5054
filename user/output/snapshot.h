/* The output of `oneshot`: threads with the same stack together, the oldest request first. */
#pragma once

#include <stdio.h>

#include "profile/snapshot.h"

/* It reorders the snapshot's threads. */
void snapshot_write(FILE *out, struct snapshot *snapshot, bool json);
