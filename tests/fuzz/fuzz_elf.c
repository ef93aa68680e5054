/* An ELF file, through all that the finder does with a target's binary. */
#include "elf_input.h"
#include "php/selection.h"

static int open_nothing(pid_t pid, const char *path)
{
    (void)pid;
    (void)path;
    return -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct binfile *file = open_input(data, size);
    if (!file)
        return 0;
    uint64_t bias;
    binfile_load_bias(file, 0x10000, 0x1000, &bias);

    /* What it says of itself is rarely enough, so go on as if it were. */
    struct php_identity identity = {
        .build = {.version = 80200, .machine = file->header.e_machine, .zts = size % 2}};
    php_identify(file, &identity);
    struct php_runtime runtime = {0};
    struct error error;
    if (php_select_layout(file, &identity, &(struct layout_overrides){0},
                          &(struct debug_search){.open_in_root = open_nothing}, &runtime,
                          &error) == 0)
        free(runtime.layout_source);
    binfile_close(file);
    return 0;
}
