/*
 * An uncompressed pprof file: as it is, which a real one must be to be read, and after an empty
 * first string and one sample type, which chance then need not find.
 */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FUZZ_READER("", data, size);
    return FUZZ_READER("\x32\x00\x0a\x00", data, size);
}
