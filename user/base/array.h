/* Growable arrays. A zeroed one is empty. */
#pragma once

#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

/* -1, 0 or 1, for qsort(). */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define ARRAY_RESERVE(array, needed)                                                               \
    ((array).items = array_grow((array).items, &(array).capacity, needed, sizeof(*(array).items)))

#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array).count + 1), (array).items[(array).count] = (__VA_ARGS__),        \
     (void)(array).count++)

#define ARRAY_FOR_EACH(item, array)                                                                \
    for (__typeof__(*(array).items) *(item) = (array).items;                                       \
         (item) && (item) < (array).items + (array).count; (item)++)

#define ARRAY_FREE(array)                                                                          \
    (free((array).items), (array).items = NULL, (void)((array).count = (array).capacity = 0))

/* For an array of pointers, which it owns. */
#define ARRAY_FREE_ALL(array)                                                                      \
    do {                                                                                           \
        ARRAY_FOR_EACH (item_, array)                                                              \
            free(*item_);                                                                          \
        ARRAY_FREE(array);                                                                         \
    } while (0)

#define ARRAY_SORT(array, compare)                                                                 \
    ((array).count ? qsort((array).items, (array).count, sizeof(*(array).items), compare) : (void)0)
