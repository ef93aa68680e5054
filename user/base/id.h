/* Tells ids from words. Endpoints are named by this, so a change would rename them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A number, a UUID, a hash in hexadecimal, or a long token of letters and digits. */
bool is_id(const char *word, size_t size);
