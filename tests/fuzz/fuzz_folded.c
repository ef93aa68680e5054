/* Folded stacks, and the detection of formats: text is folded unless it is something else. */
#include "reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return FUZZ_READER("", data, size);
}
