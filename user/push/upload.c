#include "push/upload.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"

struct upload *upload_new(void)
{
    struct upload *upload = xcalloc(1, sizeof(*upload));
    if (getrandom(upload->id, sizeof(upload->id), GRND_NONBLOCK) < 0)
        memcpy(upload->id, (int64_t[]){clock_epoch_ns(), clock_now_ns()}, sizeof(upload->id));
    /* RFC 9562's version 4 and variant. */
    upload->id[6] = (upload->id[6] & 0x0f) | 0x40;
    upload->id[8] = (upload->id[8] & 0x3f) | 0x80;
    return upload;
}

void upload_free(struct upload *upload)
{
    ARRAY_FOR_EACH (label, upload->labels) {
        free(label->name);
        free(label->value);
    }
    ARRAY_FREE(upload->labels);
    buffer_free(&upload->payload);
    free(upload);
}

void upload_add_label(struct upload *upload, const char *name, const char *value)
{
    ARRAY_PUSH(upload->labels,
               (struct upload_label){.name = xstrdup(name), .value = xstrdup(value)});
}

size_t upload_size(const struct upload *upload)
{
    const size_t allocation_overhead = 24;
    size_t size = sizeof(*upload) + upload->payload.capacity +
                  upload->labels.capacity * sizeof(*upload->labels.items);
    ARRAY_FOR_EACH (label, upload->labels)
        size += strlen(label->name) + strlen(label->value) + 2 * allocation_overhead;
    return size;
}

struct uuid_text upload_uuid(const struct upload *upload)
{
    struct uuid_text uuid;
    size_t used = 0;
    for (size_t i = 0; i < UPLOAD_ID_SIZE; i++) {
        const char *dash = i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
        used += snprintf(uuid.text + used, sizeof(uuid.text) - used, "%s%02x", dash, upload->id[i]);
    }
    return uuid;
}
