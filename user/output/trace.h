/* Samples one by one, as text or as JSON lines. input/trace.c reads both. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "profile/profile.h"

/* Ids are those of the profile that is passed with it. */
struct trace_sample {
    uint32_t stack, labels;
    int64_t ns, epoch_ns;
    pid_t pid, tid;
    const char *state; /* "running", "runnable" or "blocked" */
};

void trace_write_header(FILE *out, bool json, const struct profile_info *info);
/* One fwrite(), so that a flush after it never leaves half a sample in a pipe. */
void trace_write_sample(FILE *out, bool json, const struct profile *profile,
                        const struct trace_sample *sample);
