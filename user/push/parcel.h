/* One encoded profile on its way to a sink: what one request or one file will hold. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

#define PARCEL_ID_SIZE 16

struct parcel_label {
    char *name, *value;
};

struct parcel {
    uint8_t id[PARCEL_ID_SIZE]; /* a random UUID, the same in each attempt */
    struct buffer payload;
    ARRAY(struct parcel_label) labels;
    int64_t start_epoch_ns;
    int64_t profiled_ns; /* the sum of its samples, to count what arrives and what does not */
    struct parcel *prev, *next; /* in a queue */
};

struct parcel *parcel_new(void);
void parcel_free(struct parcel *parcel);
void parcel_add_label(struct parcel *parcel, const char *name, const char *value);
/* Gives back the room that the payload did not use. */
void parcel_shrink(struct parcel *parcel);
/* The memory that it holds. */
size_t parcel_size(const struct parcel *parcel);

struct uuid_text {
    char text[37];
};
struct uuid_text parcel_uuid(const struct parcel *parcel);
