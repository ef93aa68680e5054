/* What is known of statements and curl handles from the calls that set them up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"

#define MAX_METHOD_BYTES 16

struct handle {
    UT_hash_handle hh;
    uint64_t key;
    char *shape; /* NULL if it is not known */
    /* For curl. A method is "" if it is not known. */
    char method[MAX_METHOD_BYTES + 1], own_method[MAX_METHOD_BYTES + 1];
    bool has_no_body, has_own_method, is_new, is_seen_from_start;
};

/* A zeroed one is empty. The least used are forgotten first, which is always safe. */
struct handles {
    struct handle *by_key;
    size_t bytes;
    uint64_t losses; /* the kernel's count when all this was true */
    bool is_off;     /* a probe that it needs is missing */
};

/* Forgets all if a record has been lost since the last call. */
void handles_check(struct handles *handles, uint64_t losses);
void handles_clear(struct handles *handles);
struct handle *handles_find(struct handles *handles, uint64_t key);
struct handle *handles_add(struct handles *handles, uint64_t key);
/* `shape` may be NULL. */
void handles_set_shape(struct handles *handles, struct handle *handle, const char *shape);
