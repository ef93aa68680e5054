/* A sample's frames as a stack of the profile, with its markers. */
#pragma once

#include "symbol/names.h"

/* What is missing from a stack. */
enum stack_flaw {
    FLAW_UNREADABLE = 1 << 0,
    FLAW_INVALID = 1 << 1,
    FLAW_TOO_DEEP = 1 << 2,
    FLAW_SWITCHING = 1 << 3,
    FLAW_INEXACT_LINE = 1 << 4,
};

struct stacks;

struct stacks *stacks_new(struct names *names, size_t max_depth, bool lines);
void stacks_free(struct stacks *stacks);

/*
 * `has_jit_code` settles SAMPLE_MAYBE_JIT. `markers` has the names of those of its calls, or is
 * NULL if it has no values. `*flaws` gets a set of enum stack_flaw.
 */
uint32_t stacks_build(struct stacks *stacks, struct symbols *symbols,
                      const struct sample_record *sample, bool has_jit_code,
                      const char *const *markers, unsigned *flaws);

/* Returns `stack` with a marker on top. */
uint32_t stack_push_marker(struct symbols *symbols, uint32_t stack, const char *name);
