#include "base/setting.h"

#include <stdlib.h>

#include "base/buffer.h"

#define MAX_NUMBER_BYTES 64

bool setting_read_number(const char *path, long *number)
{
    struct buffer text = {0};
    buffer_read_file(&text, path, MAX_NUMBER_BYTES);
    bool found = text.size;
    *number = strtol(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return found;
}
