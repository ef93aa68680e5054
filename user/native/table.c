#include "native/table.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"

#define MAX_TABLE_BYTES (32U << 20)
#define MAX_COMMON_BYTES 256   /* of a CIE's instructions */
#define MAX_ENTRY_BYTES 262144 /* of an FDE's */
#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 64
#define MAX_NUMBER_BYTES 10
#define MAX_LETTERS 8 /* of a CIE's augmentation, such as "zPLR" */

#define SECTION_NAMES "\0.eh_frame"

/* The least ELF file that libdw takes. */
struct unwind_image {
    Elf64_Ehdr header;
    Elf64_Shdr none, names_section, entries_section;
    char names[16];
    uint8_t entries[];
};

struct reader {
    const uint8_t *at, *end;
};

/* A letter for each operand: r a register that gets a rule, n a number, b a block, or a size. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[] = {
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rn",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "nn",
        [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_AARCH64_negate_ra_state] = "",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };
    if (opcode >= DW_CFA_advance_loc) /* these hold their first operand in their low bits */
        return (opcode & DW_CFA_restore) == DW_CFA_offset ? "n" : "";
    return opcode < COUNT_OF(operands) ? operands[opcode] : NULL;
}

static bool skip_bytes(struct reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->at))
        return false;
    reader->at += size;
    return true;
}

static bool skip_operand(struct reader *reader, char kind)
{
    if (kind >= '1' && kind <= '8')
        return skip_bytes(reader, kind - '0');
    uint64_t number = 0; /* LEB128 */
    for (int i = 0; i < MAX_NUMBER_BYTES && reader->at < reader->end; i++) {
        uint8_t byte = *reader->at++;
        number |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return kind == 'b' ? skip_bytes(reader, number) : kind == 'n' || number <= MAX_REGISTER;
    }
    return false;
}

static bool are_modest_instructions(struct reader reader, ptrdiff_t limit)
{
    if (reader.end - reader.at > limit)
        return false;
    for (int states = 0; reader.at < reader.end;) {
        uint8_t opcode = *reader.at++;
        states += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        const char *operands = operands_of(opcode);
        if (!operands || states < 0 || states > MAX_REMEMBERED_STATES)
            return false;
        for (; *operands; operands++)
            if (!skip_operand(&reader, *operands))
                return false;
    }
    return true;
}

/* 0 unless it has a fixed size. */
static size_t size_of_pointer(uint8_t encoding)
{
    static const uint8_t sizes[16] = {[DW_EH_PE_absptr] = 8,
                                      [DW_EH_PE_udata4] = 4,
                                      [DW_EH_PE_udata8] = 8,
                                      [DW_EH_PE_sdata4] = 4,
                                      [DW_EH_PE_sdata8] = 8};
    return (encoding & 0x70) <= DW_EH_PE_pcrel ? sizes[encoding & 15] : 0;
}

/* Of the addresses in this CIE's FDEs; 0 if it is not of a form that compilers write. */
static size_t size_of_addresses(const Dwarf_CIE *cie)
{
    const char *letters = cie->augmentation;
    if (*letters++ != 'z' || strnlen(letters, MAX_LETTERS + 1) > MAX_LETTERS ||
        !cie->augmentation_data)
        return 0;
    struct reader data = {cie->augmentation_data,
                          cie->augmentation_data + cie->augmentation_data_size};
    if (*letters == 'P') {
        size_t personality = data.at < data.end ? size_of_pointer(*data.at) : 0;
        if (!personality || !skip_bytes(&data, 1 + personality))
            return 0;
        letters++;
    }
    if (*letters == 'L' && skip_bytes(&data, 1))
        letters++;
    bool only_flags_follow = *letters++ == 'R' && !letters[strspn(letters, "SBG")];
    return only_flags_follow && data.end - data.at == 1 ? size_of_pointer(*data.at) : 0;
}

static bool is_modest(const struct unwind_table *table, const Dwarf_CFI_Entry *entry)
{
    if (dwarf_cfi_cie_p(entry))
        return true; /* it is checked for each FDE that uses it */
    Dwarf_CFI_Entry common;
    Dwarf_Off offset = entry->fde.CIE_pointer;
    if (!unwind_table_next(table, &offset, &common) || !dwarf_cfi_cie_p(&common))
        return false;
    struct reader initial = {common.cie.initial_instructions, common.cie.initial_instructions_end};
    struct reader own = {entry->fde.start, entry->fde.end};
    size_t address_size = size_of_addresses(&common.cie);
    return address_size && common.cie.return_address_register <= MAX_REGISTER &&
           are_modest_instructions(initial, MAX_COMMON_BYTES) &&
           skip_bytes(&own, 2 * address_size) && skip_operand(&own, 'b') &&
           are_modest_instructions(own, MAX_ENTRY_BYTES);
}

bool unwind_table_next(const struct unwind_table *table, Dwarf_Off *offset, Dwarf_CFI_Entry *entry)
{
    Elf_Data entries = table->entries;
    return *offset < entries.d_size && dwarf_next_cfi(table->image->header.e_ident, &entries, true,
                                                      *offset, offset, entry) == 0;
}

/* Returns the most that the table can hold, or 0. */
static uint64_t locate(const struct binfile *file, uint64_t *address)
{
    GElf_Shdr section;
    if (gelf_getshdr(binfile_section(file, ".eh_frame"), &section)) {
        *address = section.sh_addr;
        return section.sh_size;
    }
    struct {
        uint8_t version, encoding, table_encodings[2];
        int32_t distance;
    } index = {0};
    const GElf_Phdr *segment = binfile_segment(file, PT_GNU_EH_FRAME);
    if (!segment || !binfile_read(file, segment->p_vaddr, &index, sizeof(index)) ||
        index.encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return 0;
    *address = segment->p_vaddr + offsetof(__typeof__(index), distance) + index.distance;
    return file->size;
}

static void describe_image(const struct unwind_table *table)
{
    struct unwind_image *image = table->image;
    image->header.e_phoff = image->header.e_phnum = 0;
    image->header.e_shoff = offsetof(struct unwind_image, none);
    image->header.e_shentsize = sizeof(Elf64_Shdr);
    image->header.e_shnum = 3;
    image->header.e_shstrndx = 1;
    memcpy(image->names, SECTION_NAMES, sizeof(SECTION_NAMES));
    image->names_section = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct unwind_image, names),
                                        .sh_size = sizeof(image->names)};
    image->entries_section = (Elf64_Shdr){.sh_name = 1,
                                          .sh_type = SHT_PROGBITS,
                                          .sh_addr = table->address,
                                          .sh_offset = offsetof(struct unwind_image, entries),
                                          .sh_size = table->entries.d_size};
}

void unwind_table_read(struct unwind_table *table, const struct binfile *file)
{
    uint64_t size = locate(file, &table->address);
    size = MIN(size, MAX_TABLE_BYTES);
    table->image = xcalloc(1, sizeof(*table->image) + size);
    table->image->header = file->header;
    table->entries.d_buf = table->image->entries;
    table->entries.d_size = binfile_read(file, table->address, table->entries.d_buf, size);

    Dwarf_CFI_Entry entry;
    size = 0;
    for (Dwarf_Off next = 0; unwind_table_next(table, &next, &entry) && is_modest(table, &entry);)
        size = next;
    table->image = xreallocarray(table->image, 1, sizeof(*table->image) + size);
    table->entries = (Elf_Data){.d_buf = table->image->entries, .d_size = size};
    describe_image(table);
    table->elf = elf_memory((char *)table->image, sizeof(*table->image) + size);
    if (table->elf && size)
        table->cfi = dwarf_getcfi_elf(table->elf);
}

void unwind_table_free(struct unwind_table *table)
{
    if (table->cfi)
        dwarf_cfi_end(table->cfi);
    elf_end(table->elf);
    free(table->image);
}
