#include "base/base64.h"

#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void base64_append(struct buffer *out, const void *bytes, size_t size)
{
    size_t room = (size + 2) / 3 * 4 + 1;
    char *text = xcalloc(room, 1);
    buffer_append(out, text, b64_ntop(bytes, size, text, room));
    free(text);
}

bool base64_decode(struct buffer *out, const char *text)
{
    size_t room = strlen(text) + 1;
    unsigned char *bytes = xcalloc(room, 1);
    int size = b64_pton(text, bytes, room);
    if (size >= 0)
        buffer_append(out, bytes, size);
    free(bytes);
    return size >= 0;
}
