#include "native/cold.h"

#include <string.h>

#include "native/unwind.h"

/* As compilers encode it. Another encoding gives nonsense, which matches no function. */
static struct code_range range_of(const struct unwind_table *table, const Dwarf_FDE *entry)
{
    int32_t words[2]; /* the start, relative to this word, and the size */
    if (entry->end - entry->start < (ptrdiff_t)sizeof(words))
        return (struct code_range){0};
    memcpy(words, entry->start, sizeof(words));
    uint64_t here = table->address + (entry->start - (const uint8_t *)table->entries.d_buf);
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
struct code_range native_find_cold_part(const struct unwind_table *table,
                                        struct code_range function)
{
    Dwarf_CFI_Entry entry;
    bool follows = false;
    for (Dwarf_Off offset = 0; unwind_table_next(table, &offset, &entry);) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        struct code_range range = range_of(table, &entry.fde);
        if (follows && starts_inside_a_frame(table->cfi, range.start, function.start))
            return range;
        if (follows)
            break;
        follows = range.start == function.start && range.size == function.size;
    }
    return (struct code_range){0};
}
