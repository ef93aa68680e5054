#include "base/array.h"

#include "base/alloc.h"

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, *capacity + *capacity / 2 + 8);
    return xreallocarray(items, *capacity, item_size);
}
