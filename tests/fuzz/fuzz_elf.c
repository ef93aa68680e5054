/* An ELF file, through all that the finder does with a target's binary. */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "php/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_nothing(pid_t pid, const char *path)
{
    (void)pid;
    (void)path;
    return -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    struct binfile *file;
    struct error error;
    if (binfile_open(fd, "/usr/bin/php", &file, &error) < 0)
        return 0;
    uint64_t bias;
    binfile_load_bias(file, 0x10000, 0x1000, &bias);

    /* What it says of itself is rarely enough, so go on as if it were. */
    struct php_identity identity = {.build = {80200, file->header.e_machine, size % 2}};
    php_identify(file, &identity);
    struct php_selection selection;
    if (php_select_layout(file, &identity, &(struct layout_overrides){0},
                          &(struct debug_search){.open_in_root = open_nothing}, &selection,
                          &error) == 0)
        free(selection.source);
    binfile_close(file);
    return 0;
}
