/* What the fuzzers of ELF files share. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binfile/binfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* NULL if it is refused. */
static inline struct binfile *open_input(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    struct binfile *file;
    struct error error;
    return binfile_open(fd, "/usr/bin/php", &file, &error) < 0 ? NULL : file;
}
