#include "rebase/symbol_copy.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

int symbol_copy_make(const struct binfile *binary, struct buffer *copy, struct error *error)
{
    int result = lseek(binary->fd, 0, SEEK_SET) < 0
                     ? -errno
                     : buffer_read_fd(copy, binary->fd, BINFILE_MAX_SECTION);
    if (result < 0)
        return FAIL(error, -result, "cannot copy %s (the limit is %u MiB): %s", binary->name,
                    BINFILE_MAX_SECTION >> 20, strerror(-result));
    if (binfile_section(binary, ".symtab"))
        return 0;
    Elf_Scn *exported = binfile_section(binary, ".dynsym");
    uint64_t header = binary->header.e_shoff + elf_ndxscn(exported) * sizeof(Elf64_Shdr);
    if (!exported || header > copy->size || copy->size - header < sizeof(Elf64_Shdr))
        return FAIL(error, ENODATA, "%s has no symbols at all; give an unstripped build",
                    binary->name);
    const Elf64_Word type = SHT_SYMTAB;
    memcpy(copy->data + header + offsetof(Elf64_Shdr, sh_type), &type, sizeof(type));
    return 0;
}
