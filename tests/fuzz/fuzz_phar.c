/* An archive, from which one file is asked for. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/phar.h"

#define LIMIT 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("phar", 0);
    struct buffer content = {0};
    if (write(fd, data, size) < 0 ||
        (phar_read(fd, "a", LIMIT, &content) == 0 && content.size > LIMIT))
        abort();
    buffer_free(&content);
    close(fd);
    return 0;
}
