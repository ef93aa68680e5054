/* The kit's file "layout": shell variables and functions that describe one binary. */
#pragma once

#include "base/buffer.h"
#include "php/runtime.h"

int layout_file_append(const struct php_runtime *runtime, struct buffer *out, struct error *error);
