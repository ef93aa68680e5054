#include "push/parcel.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"

struct parcel *parcel_new(void)
{
    struct parcel *parcel = xcalloc(1, sizeof(*parcel));
    if (getrandom(parcel->id, sizeof(parcel->id), GRND_NONBLOCK) < 0)
        memcpy(parcel->id, (int64_t[]){clock_epoch_ns(), clock_now_ns()}, sizeof(parcel->id));
    /* RFC 9562's version 4 and variant. */
    parcel->id[6] = (parcel->id[6] & 0x0f) | 0x40;
    parcel->id[8] = (parcel->id[8] & 0x3f) | 0x80;
    return parcel;
}

void parcel_free(struct parcel *parcel)
{
    ARRAY_FOR_EACH (label, parcel->labels) {
        free(label->name);
        free(label->value);
    }
    ARRAY_FREE(parcel->labels);
    buffer_free(&parcel->payload);
    free(parcel);
}

void parcel_add_label(struct parcel *parcel, const char *name, const char *value)
{
    ARRAY_PUSH(parcel->labels, (struct parcel_label){xstrdup(name), xstrdup(value)});
}

void parcel_shrink(struct parcel *parcel)
{
    struct buffer *payload = &parcel->payload;
    payload->capacity = payload->size + 1;
    payload->data = xreallocarray(payload->data, payload->capacity, 1);
}

size_t parcel_size(const struct parcel *parcel)
{
    const size_t allocation_overhead = 24;
    size_t size = sizeof(*parcel) + parcel->payload.capacity +
                  parcel->labels.capacity * sizeof(*parcel->labels.items);
    ARRAY_FOR_EACH (label, parcel->labels)
        size += strlen(label->name) + strlen(label->value) + 2 * allocation_overhead;
    return size;
}

struct uuid_text parcel_uuid(const struct parcel *parcel)
{
    struct uuid_text uuid;
    size_t used = 0;
    for (size_t i = 0; i < PARCEL_ID_SIZE; i++) {
        const char *dash = i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
        used += snprintf(uuid.text + used, sizeof(uuid.text) - used, "%s%02x", dash, parcel->id[i]);
    }
    return uuid;
}
