/* The part of a run's summary that is about memory mode and PHP's limits. */
#pragma once

#include <jansson.h>

#include "session/session.h"

void memory_summary_print(const struct summary *summary);
void memory_summary_add_json(json_t *stats, const struct summary *summary);
