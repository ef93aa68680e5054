/* phpspy's text. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return FUZZ_READER("0 main /a.php:1\n", data, size);
}
