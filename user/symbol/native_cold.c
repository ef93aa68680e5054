#include "symbol/native_cold.h"

#include <string.h>

#include "symbol/native_unwind.h"

/* As compilers encode it. Another encoding gives nonsense, which matches no function. */
static struct code_range range_of(const Dwarf_FDE *entry, const Elf_Data *section, uint64_t address)
{
    int32_t words[2]; /* the start, relative to this word, and the size */
    if (entry->end - entry->start < (ptrdiff_t)sizeof(words))
        return (struct code_range){0};
    memcpy(words, entry->start, sizeof(words));
    uint64_t here = address + (entry->start - (const uint8_t *)section->d_buf);
    return (struct code_range){here + words[0], (uint32_t)words[1]};
}

/* A function starts with no frame, so code that starts with one is the rest of a function. */
static bool starts_inside_a_frame(Dwarf_CFI *cfi, uint64_t start, uint64_t function_start)
{
    struct unwind_rule part = {0}, entry = {0};
    unwind_rule_find(cfi, start, &part);
    unwind_rule_find(cfi, function_start, &entry);
    return part.ends[0] && entry.ends[0] && part.operations[0].number > entry.operations[0].number;
}

/* In .eh_frame a cold part comes directly after its function. */
struct code_range native_find_cold_part(const struct binfile *file, Dwarf_CFI *cfi,
                                        struct code_range function)
{
    Elf_Scn *section = binfile_section(file, ".eh_frame");
    GElf_Shdr header;
    Elf_Data *data = cfi && gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;
    Dwarf_CFI_Entry entry;
    bool follows = false;
    for (Dwarf_Off offset = 0;
         data && dwarf_next_cfi(file->header.e_ident, data, true, offset, &offset, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        struct code_range range = range_of(&entry.fde, data, header.sh_addr);
        if (follows && starts_inside_a_frame(cfi, range.start, function.start))
            return range;
        if (follows)
            break;
        follows = range.start == function.start && range.size == function.size;
    }
    return (struct code_range){0};
}
