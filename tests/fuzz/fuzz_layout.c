/* An offsets file is refused, or it is written and read again unchanged. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "php/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct php_layout layout, again;
    struct buffer json = {0}, json_again = {0};
    struct error error;

    if (php_layout_parse((const char *)data, size, &layout, &error) < 0)
        return 0;
    php_layout_to_json(&layout, &json);
    if (php_layout_parse(json.data, json.size, &again, &error) < 0)
        abort();
    php_layout_to_json(&again, &json_again);
    if (strcmp(json.data, json_again.data) != 0)
        abort();
    buffer_free(&json);
    buffer_free(&json_again);
    return 0;
}
