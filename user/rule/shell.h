/* The shape of a shell's command line. */
#pragma once

#include "base/buffer.h"
#include "rule/span.h"

void shell_append_program(struct buffer *out, struct span line, bool is_cut);
