/* The part of a snapshot that `--fibers` adds. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/snapshot.h"

/* Both put its stacks in order. */
void suspended_print(FILE *out, struct snapshot *snapshot);
json_t *suspended_json(struct snapshot *snapshot);
/* Says what is not shown. */
void suspended_warn(const struct snapshot_suspended *suspended);
