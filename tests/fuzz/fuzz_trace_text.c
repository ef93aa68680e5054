/* A trace in text. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return FUZZ_READER("# phpperf trace version=1 mode=wall period_ns=1000\n", data, size);
}
