#include "binfile/functions.h"

#include <dwarf.h>

/* .eh_frame_hdr as every linker writes it. Sorted pairs follow, relative to its own address. */
struct index_header {
    uint8_t version, table_encoding, count_encoding, entry_encoding;
    int32_t table;
    uint32_t count;
};

struct index_entry {
    int32_t function, description;
};

bool binfile_starts_function(const struct binfile *file, uint64_t address)
{
    const GElf_Phdr *index = binfile_segment(file, PT_GNU_EH_FRAME);
    struct index_header header;
    if (!index || binfile_read(file, index->p_vaddr, &header, sizeof(header)) != sizeof(header) ||
        header.table_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    int64_t wanted = (int64_t)(address - index->p_vaddr);
    for (uint64_t low = 0, high = header.count; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct index_entry entry;
        if (binfile_read(file, index->p_vaddr + sizeof(header) + middle * sizeof(entry), &entry,
                         sizeof(entry)) != sizeof(entry))
            return false;
        if (entry.function == wanted)
            return true;
        if (entry.function < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}
