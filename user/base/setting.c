#include "base/setting.h"

#include <stdlib.h>

#include "base/text.h"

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

int setting_from_environment(const char *name, long least, long most, long *number,
                             struct error *error)
{
    const char *text = getenv(name);
    if (text && !text_to_long(text, least, most, number))
        return FAIL(error, EINVAL, "%s must be a number from %ld to %ld", name, least, most);
    return 0;
}
