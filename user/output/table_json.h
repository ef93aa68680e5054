/* `report`'s tables for programs, as docs/report.md describes them. */
#pragma once

#include <jansson.h>

#include "analysis/calls.h"
#include "analysis/neighbours.h"
#include "analysis/ranking.h"

#define REPORT_JSON_VERSION 1

/* Each is a whole document but for its findings. The caller releases it. */
json_t *ranking_json(const struct profile *profile, const struct ranking *ranking);
json_t *neighbourhoods_json(const struct profile *profile, const struct neighbourhoods *found);
json_t *calls_json(const struct profile *profile, const call_rows *rows, size_t limit);
