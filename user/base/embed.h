#pragma once

#include <stddef.h>

/* Declares a file that CMake's phpperf_embed() linked in. A NUL follows its last byte. */
#define EMBEDDED(symbol) extern const char(symbol)[], symbol##_end[]
#define EMBEDDED_SIZE(symbol) ((size_t)(symbol##_end - (symbol)))
