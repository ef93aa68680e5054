#include "push/base64.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

void base64_append(struct buffer *out, const void *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t taken = MIN(size - at, 3);
        uint8_t in[3] = {0};
        memcpy(in, (const uint8_t *)bytes + at, taken);
        uint32_t bits = (uint32_t)in[0] << 16 | (uint32_t)in[1] << 8 | in[2];
        char group[] = "====";
        for (size_t i = 0; i <= taken; i++)
            group[i] = digits[(bits >> (18 - 6 * i)) & 63];
        buffer_append(out, group, 4);
    }
}
