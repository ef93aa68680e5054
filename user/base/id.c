#include "base/id.h"

#include <ctype.h>

bool is_id(const char *word, size_t size)
{
    size_t digits = 0, hex = 0, letters_or_digits = 0, dashes = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = word[i];
        digits += isdigit(byte) != 0;
        hex += isxdigit(byte) != 0;
        letters_or_digits += isalnum(byte) != 0;
        dashes += byte == '-';
    }
    bool uuid = size == 36 && hex == 32 && dashes == 4;
    bool hash = hex == size && (size >= 16 || (size >= 7 && digits >= 2));
    bool token = letters_or_digits == size && size >= 20 && digits >= 3;
    return (size && digits == size) || uuid || hash || token;
}
