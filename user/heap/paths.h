/* From the tree of dominators to a profile whose stacks are paths of ownership. */
#pragma once

#include "heap/dominators.h"
#include "heap/reader.h"
#include "profile/profile.h"

void paths_add_to_profile(struct reader *reader, const struct dominators *tree, uint32_t labels,
                          struct profile *profile);
