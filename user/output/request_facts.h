/* What few requests have, as the page and the Chrome trace both give it. */
#pragma once

#include <jansson.h>

#include "request/record.h"

/*
 * An object with those that apply of: error, client_ns, trace_id, span_id, request_id,
 * unfinished, approximate and dropped_events.
 */
json_t *request_rare_facts(const struct request_record *request);
