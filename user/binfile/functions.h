#pragma once

#include "binfile/binfile.h"

/* Whether the index of the file's unwind table lists a function at this link-time address. */
bool binfile_starts_function(const struct binfile *file, uint64_t address);
