#include "output/quoted.h"

#include <string.h>

void quoted_append(struct buffer *out, const char *clean_text)
{
    buffer_append_text(out, "\"");
    for (;;) {
        size_t plain = strcspn(clean_text, "\"\\");
        buffer_append(out, clean_text, plain);
        if (!clean_text[plain])
            break;
        buffer_append(out, (char[]){'\\', clean_text[plain]}, 2);
        clean_text += plain + 1;
    }
    buffer_append_text(out, "\"");
}
