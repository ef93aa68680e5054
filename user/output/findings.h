/* Findings, for a terminal and for programs. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/findings.h"

/* For stderr. Starts with an empty line, and prints nothing if there are none. */
void findings_print(FILE *out, const finding_list *findings);
/*
 * An array of {"id", "title", "share": 0 to 1 or null, "ns": integer or null, "bound": "measured" |
 * "at_least" | "at_most" | "unknown", "share_text": "41.2%" | "at least 41.2%" | "at most 41.2%" |
 * "unknown", "evidence", "remedy", "search": text or null}. The caller releases it.
 */
json_t *findings_json(const finding_list *findings);
