/* Why a run has few samples or none, and what to do about it. */
#pragma once

#include "session/session.h"

/* NULL if it has kept something. */
const char *hint_why_empty(const struct summary *summary);
/* Warns if the run is empty, or misses a PHP that waits. It may be going on still. */
void hint_print(const struct summary *summary);
