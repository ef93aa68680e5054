/* Any bytes become clean text, and clean text stays as it is. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer clean = {0};
    text_append_clean(&clean, (const char *)data, size);
    json_t *utf8 = json_stringn(buffer_text(&clean), clean.size);
    bool unchanged = clean.size == size && !memcmp(clean.data, data, size);
    if (!utf8 || !text_is_clean(clean.data, clean.size) ||
        unchanged != text_is_clean((const char *)data, size))
        abort();
    for (size_t i = 0; i < clean.size; i++)
        if ((unsigned char)clean.data[i] < ' ')
            abort();
    json_decref(utf8);
    buffer_free(&clean);
    return 0;
}
