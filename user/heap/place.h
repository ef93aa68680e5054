/* Where the heaps of a process and their roots are. Each thread of a ZTS build has its own. */
#pragma once

#include "base/array.h"
#include "php/allocator.h"

struct heap_place {
    const struct php_layout *layout;
    pid_t pid, tid;
    struct php_heap heap;
    uint64_t executor, compiler;
    uint64_t statics, statics_size; /* the C variables of an NTS build; else none */
};
typedef ARRAY(struct heap_place) place_list;

/* Appends at least one, or fails as php_find_in_process() and php_heap_find() do. */
int heap_places_find(struct php_finder *finder, pid_t pid, place_list *places, struct error *error);
/* Between requests a heap is empty, and its roots point to what is gone. */
bool heap_is_in_use(const struct heap_place *place);
