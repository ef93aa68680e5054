/* One HTML page of requests: when they came, their endpoints, and the timeline of each. */
#pragma once

#include <stdio.h>

#include "analysis/findings.h"
#include "request/record.h"

/*
 * The requests share one store of symbols, and may come in any order, but each only once. `title`
 * is any bytes, or NULL.
 */
void requests_page_write(FILE *out, const struct request_record *requests, size_t count,
                         const char *title, const finding_list *findings);
