#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Whether one such as CAP_KILL is in our effective set. */
bool has_capability(int capability);
