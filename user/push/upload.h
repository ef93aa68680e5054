/* One encoded profile, or a batch of recorded requests, on its way to a destination. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

#define UPLOAD_ID_SIZE 16

struct upload_label {
    char *name, *value;
};

struct upload {
    uint8_t id[UPLOAD_ID_SIZE]; /* a random UUID, the same in each attempt */
    struct buffer payload;
    ARRAY(struct upload_label) labels;
    uint64_t service; /* a hash of its name */
    int64_t start_epoch_ns;
    int64_t profiled_ns; /* the sum of its samples, to count what arrives and what does not */
    uint64_t requests;   /* likewise, in a batch of them */
    struct upload *prev, *next; /* in a queue */
};

struct upload *upload_new(void);
void upload_free(struct upload *upload);
void upload_add_label(struct upload *upload, const char *name, const char *value);
/* The memory that it holds. */
size_t upload_size(const struct upload *upload);

struct uuid_text {
    char text[37];
};
struct uuid_text upload_uuid(const struct upload *upload);
