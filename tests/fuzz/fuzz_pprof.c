/* An uncompressed pprof file, after an empty first string and one sample type. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return FUZZ_READER("\x32\x00\x0a\x00", data, size);
}
