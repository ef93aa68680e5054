/* Samples one by one, as text or as JSON lines. input/trace.c reads both. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "profile/usage.h"

/* Returns the offset of the digit of `whole_runs`, if there is one. */
long trace_write_header(FILE *out, bool json, const struct profile_info *info);
/* One fwrite(), so that a flush after it never leaves half a sample in a pipe. `usage` may be NULL.
 */
void trace_write_sample(FILE *out, bool json, const struct sample *sample,
                        const struct usage *usage, int64_t epoch_ns);
/* The last record: how far the counts hold. For CALLS_NOT_ASKED it writes nothing. */
void trace_write_call_counts(FILE *out, bool json, enum call_counts counts, int64_t epoch_ns);
