/* The agent's state in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

void metrics_write(void *agent, struct buffer *out);
