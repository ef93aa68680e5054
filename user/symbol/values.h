/* The values in a values_record, whose own size has been checked. */
#pragma once

#include <stddef.h>

#include "bpf/abi.h"

/* The one after `value`, or the first for NULL; NULL after the last that is whole. */
static inline const struct value *values_next(const struct values_record *record,
                                              const struct value *value)
{
    const char *start = (const char *)record->values;
    size_t at = value ? (size_t)((const char *)(value + 1) - start) + ((value->size + 7) & ~7U) : 0;
    if (at + sizeof(*value) > record->size)
        return NULL;
    value = (const struct value *)(start + at);
    return value->size <= record->size - at - sizeof(*value) ? value : NULL;
}
