/* What holds a heap: a profile of paths of ownership, in bytes, and the sums beside it. */
#pragma once

#include "heap/copy.h"
#include "profile/profile.h"

struct class_sum {
    uint32_t name; /* a frame */
    uint64_t count;
    uint64_t own_bytes, retained_bytes; /* of the objects, and of all that only they lead to */
};

struct holdings {
    struct profile *profile;
    ARRAY(struct class_sum) classes; /* the most retained first */
    uint64_t references;
    uint64_t garbage_bytes, garbage_objects, unexplained_bytes;
    bool is_cut_short; /* it was too tangled to be read to the end */
};

/* Reads now the names that lie outside the heap, for a process that may end. */
void holdings_touch_names(struct heap_copy *copy);
/* Each entry of the profile gets `labels`, which are of `symbols`. */
int holdings_find(struct heap_copy *copy, struct symbols *symbols, uint32_t labels,
                  struct holdings *holdings, struct error *error);
void holdings_free(struct holdings *holdings);
