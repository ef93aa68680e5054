/* Files that phpperf does not read, told apart so that the error can say what to do. */
#pragma once

#include "base/buffer.h"

/* What the file is and what to give instead, or NULL. */
const char *foreign_format(const struct buffer *content);
