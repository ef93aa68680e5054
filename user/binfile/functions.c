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

uint64_t binfile_function_size(const struct binfile *file, uint64_t address)
{
    const GElf_Phdr *index = binfile_segment(file, PT_GNU_EH_FRAME);
    struct index_header header;
    if (!index || binfile_read(file, index->p_vaddr, &header, sizeof(header)) != sizeof(header) ||
        header.table_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    int64_t wanted = (int64_t)(address - index->p_vaddr);
    for (uint64_t low = 0, high = header.count; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct index_entry pair[2] = {0};
        if (binfile_read(file, index->p_vaddr + sizeof(header) + middle * sizeof(*pair), pair,
                         sizeof(pair)) < sizeof(*pair))
            return 0;
        if (pair[0].function == wanted)
            return middle + 1 < header.count ? MAX(pair[1].function - wanted, 1) : 1;
        if (pair[0].function < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

bool binfile_starts_function(const struct binfile *file, uint64_t address)
{
    return binfile_function_size(file, address) > 0;
}
