/* An ELF file's .eh_frame: it is checked, and then libdw's rules from it are run. */
#include "elf_input.h"
#include "native/table.h"
#include "native/unwind.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct native_record record = {.stack_size = MAX_NATIVE_STACK, .stack_address = 0x1000};
    struct binfile *file = open_input(data, size);
    if (!file)
        return 0;
    for (int i = 0; i < NATIVE_REGISTERS; i++)
        record.registers[i] = 0x2000;
    struct unwind_table table = {0};
    unwind_table_read(&table, file);
    /* The seed's code starts at its entry point. */
    for (uint64_t offset = 0; table.cfi && offset < 256; offset += 5) {
        struct unwind_rule rule = {0};
        struct unwind_cursor cursor;
        unwind_rule_find(table.cfi, file->header.e_entry + offset, &rule);
        if (unwind_start(&cursor, &record))
            unwind_step(&cursor, &rule);
    }
    unwind_table_free(&table);
    binfile_close(file);
    return 0;
}
