/* What libdw is shown of a module's .eh_frame. This program's own file is the module. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "native/table.h"
#include "native/unwind.h"

struct module {
    struct binfile *file;
    GElf_Shdr section;
    struct buffer bytes;
    struct unwind_table table;
};

static void open_module(struct module *module, const char *path)
{
    *module = (struct module){0};
    assert_int_equal(binfile_open_path(path, &module->file, NULL), 0);
    assert_non_null(gelf_getshdr(binfile_section(module->file, ".eh_frame"), &module->section));
    assert_int_equal(buffer_read_file(&module->bytes, path, SIZE_MAX), 0);
    unwind_table_read(&module->table, module->file);
}

static void close_module(struct module *module)
{
    unwind_table_free(&module->table);
    binfile_close(module->file);
    buffer_free(&module->bytes);
}

/* Reads the table of the module's bytes as they are now. */
static void read_copy(const struct module *module, struct unwind_table *table)
{
    struct binfile *file;
    int fd = memfd_create("module", 0);
    assert_int_equal(write(fd, module->bytes.data, module->bytes.size), module->bytes.size);
    assert_int_equal(binfile_open(fd, "module", &file, NULL), 0);
    *table = (struct unwind_table){0};
    unwind_table_read(table, file);
    binfile_close(file);
}

static const char *path_of(const void *function)
{
    Dl_info info;
    assert_true(dladdr(function, &info));
    return info.dli_fname;
}

static void real_tables_are_kept_whole(void **state)
{
    (void)state;
    const char *paths[] = {"/proc/self/exe", path_of(getpid), path_of(dwarf_next_cfi)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct module module;
        open_module(&module, paths[i]);
        const size_t terminator = 4;
        assert_in_range(module.section.sh_size - module.table.entries.d_size, 0, terminator);
        close_module(&module);
    }
}

static void is_found_without_section_headers(void **state)
{
    (void)state;
    struct module module;
    struct unwind_table table;
    open_module(&module, "/proc/self/exe");
    Elf64_Ehdr *header = (Elf64_Ehdr *)module.bytes.data;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    read_copy(&module, &table);
    assert_int_equal(table.address, module.section.sh_addr);
    assert_int_equal(table.entries.d_size, module.table.entries.d_size);
    unwind_table_free(&table);
    close_module(&module);
}

/* Puts these instructions in an FDE of libc, and returns whether the table then goes past it. */
static bool accepts(const uint8_t *instructions, size_t size)
{
    const size_t before_instructions = 9; /* start, size, and no augmentation data */
    struct module module;
    open_module(&module, path_of(getpid));
    Dwarf_CFI_Entry entry;
    Dwarf_Off next = 0;
    do
        assert_true(unwind_table_next(&module.table, &next, &entry));
    while (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 100 || entry.fde.start[8]);
    size_t room = entry.fde.end - entry.fde.start - before_instructions;
    char *place = module.bytes.data + module.section.sh_offset + next - room;
    memset(place, DW_CFA_nop, room);
    memcpy(place, instructions, size);

    struct unwind_table table;
    read_copy(&module, &table);
    bool accepted = table.entries.d_size >= next;
    assert_non_null(table.cfi);
    unwind_table_free(&table);
    close_module(&module);
    return accepted;
}

static void ends_before_what_would_exhaust_memory(void **state)
{
    (void)state;
    assert_true(accepts((uint8_t[]){DW_CFA_undefined, 0x7f}, 2));
    assert_false(accepts((uint8_t[]){DW_CFA_undefined, 0xff, 0xff, 0xff, 0x1f}, 5));
    assert_false(accepts((uint8_t[]){DW_CFA_expression, 1, 0xff, 0x7f}, 4));
    uint8_t remember[65];
    memset(remember, DW_CFA_remember_state, sizeof(remember));
    assert_true(accepts(remember, sizeof(remember) - 1));
    assert_false(accepts(remember, sizeof(remember)));
}

static void survives_damage(void **state)
{
    (void)state;
    struct module module;
    open_module(&module, "/proc/self/exe");
    GElf_Shdr code;
    assert_non_null(gelf_getshdr(binfile_section(module.file, ".text"), &code));
    unsigned seed = 1, rules = 0;
    for (int round = 0; round < 1000; round++) {
        char *place = module.bytes.data + module.section.sh_offset +
                      rand_r(&seed) % (round % 2 ? module.section.sh_size : 128);
        char original = *place;
        *place = (char)rand_r(&seed);
        struct unwind_table table;
        read_copy(&module, &table);
        for (uint64_t offset = 0; offset < code.sh_size; offset += 64) {
            struct unwind_rule rule = {0};
            unwind_rule_find(table.cfi, code.sh_addr + offset, &rule);
            rules += rule.ends[0] > 0;
        }
        unwind_table_free(&table);
        *place = original;
    }
    assert_true(rules > 1000);
    close_module(&module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_tables_are_kept_whole),
        cmocka_unit_test(is_found_without_section_headers),
        cmocka_unit_test(ends_before_what_would_exhaust_memory),
        cmocka_unit_test(survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
