#pragma once

#include "binfile/binfile.h"

/* Whether the index of the file's unwind table lists a function at this link-time address. */
bool binfile_starts_function(const struct binfile *file, uint64_t address);
/* From there to the next that it lists, or 1 for the last. 0 if it lists none there. */
uint64_t binfile_function_size(const struct binfile *file, uint64_t address);
