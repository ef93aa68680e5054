/* Files of requests as a profile of wall time, with their labels and calls. */
#pragma once

#include "input/input.h"

/* They are read together, as a request that hung may be in several. */
int input_read_requests(char *const *paths, size_t count, const struct input_options *options,
                        struct input *input, struct error *error);
