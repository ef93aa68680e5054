/* A trace in JSON lines. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return FUZZ_READER("{\"format\":\"phpperf trace\",\"version\":1,\"mode\":\"cpu\","
                       "\"period_ns\":1000}\n",
                       data, size);
}
