/* uthash with xxHash. Include this instead of <uthash.h>. */
#pragma once

#include <xxhash.h>

#include "base/alloc.h"

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

/* Empties a table whose handle is `hh`, passing each item to `release`. */
#define HASH_RELEASE_ALL(table, release)                                                           \
    do {                                                                                           \
        __typeof__(table) item_ = (table);                                                         \
        HASH_CLEAR(hh, table);                                                                     \
        while (item_) {                                                                            \
            __typeof__(table) next_ = item_->hh.next;                                              \
            release(item_);                                                                        \
            item_ = next_;                                                                         \
        }                                                                                          \
    } while (0)
