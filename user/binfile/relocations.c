#include "binfile/relocations.h"

#define MAX_RELOCATIONS (1U << 20)

/* No number means one thing on x86-64 and another on arm64. */
static bool classify(uint64_t type, enum relocation_kind *kind)
{
    if (type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT)
        *kind = RELOCATION_ADDRESS;
    else if (type == R_X86_64_TPOFF64 || type == R_AARCH64_TLS_TPREL)
        *kind = RELOCATION_TLS_OFFSET;
    else if (type == R_X86_64_DTPMOD64 || type == R_AARCH64_TLS_DTPMOD)
        *kind = RELOCATION_TLS_MODULE;
    else if (type == R_X86_64_TLSDESC || type == R_AARCH64_TLSDESC)
        *kind = RELOCATION_TLS_DESCRIPTOR;
    else
        return false;
    return true;
}

static void read_table(const struct binfile *file, int64_t address_tag, int64_t size_tag,
                       relocation_list *list)
{
    GElf_Rela chunk[1024];
    uint64_t address = binfile_dynamic_value(file, address_tag);
    uint64_t size = binfile_dynamic_value(file, size_tag);
    size = MIN(size, MAX_RELOCATIONS * sizeof(*chunk));
    for (uint64_t done = 0; done < size; done += sizeof(chunk)) {
        size_t got = binfile_read(file, address + done, chunk, MIN(sizeof(chunk), size - done));
        for (size_t i = 0; i < got / sizeof(*chunk); i++) {
            struct relocation one = {.slot = chunk[i].r_offset,
                                     .symbol = GELF_R_SYM(chunk[i].r_info)};
            if (classify(GELF_R_TYPE(chunk[i].r_info), &one.kind))
                ARRAY_PUSH(*list, one);
        }
    }
}

relocation_list binfile_relocations(const struct binfile *file)
{
    relocation_list list = {0};
    read_table(file, DT_RELA, DT_RELASZ, &list);
    read_table(file, DT_JMPREL, DT_PLTRELSZ, &list);
    return list;
}
