/* Sampling with bpftool alone. */
#pragma once

#include "base/buffer.h"
#include "php/runtime.h"

/* Writes the kit for one binary into `folder`, which is made if need be. */
int kit_write(const struct php_runtime *runtime, const char *folder, struct error *error);

/* Appends the command that loads a layout into a phpperf.bpf.o that is pinned in `folder`. */
void kit_append_pinned_update(const struct php_runtime *runtime, const char *folder,
                              struct buffer *out);
