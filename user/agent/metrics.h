/* The agent's state in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

void metrics_write(void *agent, struct buffer *out);
/* The part of them that is the recorder's. */
struct recorder;
void metrics_write_requests(const struct recorder *recorder, struct buffer *out);
