/* Which frame of a stack is the application's own. */
#pragma once

#include "symbol/symbols.h"

/*
 * The first PHP frame, from the leaf towards the root, that is outside vendor/ and the known layers
 * for databases, HTTP and hooks; else the nearest PHP frame; else 0. If the leaf is a call's
 * marker, the called function is passed over too.
 */
uint32_t application_frame(const struct symbols *symbols, uint32_t stack);
/* By stack, the part of it that ends in that frame, at a cost that ignores depth. Free it. */
uint32_t *application_stacks(const struct symbols *symbols);
/* For a store that grows: that frame is the nearest of the highest rank, and never of rank 0. */
int application_rank(const struct symbols *symbols, uint32_t function);
