#pragma once

#include <stddef.h>
#include <stdint.h>

/* What PHP files a key of ASCII under: DJB's hash, with the top bit set. */
static inline uint64_t zend_hash(const char *key, size_t size)
{
    uint64_t hash = 5381;
    for (size_t i = 0; i < size; i++)
        hash = hash * 33 + (unsigned char)key[i];
    return hash | UINT64_C(1) << 63;
}
