/* A function's machine code, for both architectures. */
#include <elf.h>

#include "php/code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    code_scan(EM_X86_64, data, size, 0x400000);
    code_scan(EM_AARCH64, data, size, 0x400000);
    return 0;
}
