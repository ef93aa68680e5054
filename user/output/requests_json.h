/* Requests as JSON lines. */
#pragma once

#include <stdio.h>

#include "analysis/activities.h"

#define REQUESTS_JSON_VERSION 1

void requests_json_write_header(FILE *out);
/* The request must be the one that was measured last. */
void requests_json_write(FILE *out, struct activities *activities,
                         const struct request_record *request);
