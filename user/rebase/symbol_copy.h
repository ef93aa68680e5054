/*
 * pprof finds functions only in a symbol table, which a packaged PHP lacks. The table of exported
 * symbols has the same layout, so a copy of the binary can offer that one instead.
 */
#pragma once

#include "base/buffer.h"
#include "binfile/binfile.h"

/* The binary's bytes, with the one change if it is stripped. */
int symbol_copy_make(const struct binfile *binary, struct buffer *copy, struct error *error);
