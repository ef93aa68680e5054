#include "binfile/symbols.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

/* A larger table of symbols or of their names is taken as absent. */
#define MAX_TABLE (64U << 20)

enum {
    EXPORTED,
    ALL,
    TABLE_COUNT
};

struct symbol_table {
    GElf_Sym *entries;
    size_t count;
    char *names;
    size_t names_size;
};

struct extent {
    uint64_t offset, size;
};

static void load_table(const struct binfile *file, struct extent entries, struct extent names,
                       struct symbol_table *table)
{
    if (entries.size > MAX_TABLE || names.size > MAX_TABLE)
        return;
    table->entries = xcalloc(entries.size + 1, 1);
    table->names = xcalloc(names.size + 1, 1);
    if (pread(file->fd, table->entries, entries.size, (off_t)entries.offset) < 0 ||
        pread(file->fd, table->names, names.size, (off_t)names.offset) < 0)
        return;
    table->count = entries.size / sizeof(*table->entries);
    table->names_size = names.size;
}

static bool load_section(const struct binfile *file, uint32_t type, struct symbol_table *table)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr entries, names;
        if (gelf_getshdr(section, &entries) && entries.sh_type == type &&
            gelf_getshdr(elf_getscn(file->elf, entries.sh_link), &names)) {
            load_table(file, (struct extent){.offset = entries.sh_offset, .size = entries.sh_size},
                       (struct extent){.offset = names.sh_offset, .size = names.sh_size}, table);
            return true;
        }
    }
    return false;
}

/* With no section headers nothing gives the table's size: it ends where the next table starts. */
static void load_dynamic_segment(const struct binfile *file, struct symbol_table *table)
{
    static const int64_t neighbours[] = {DT_STRTAB,  DT_HASH,   DT_GNU_HASH, DT_VERSYM,
                                         DT_VERNEED, DT_VERDEF, DT_RELA};
    uint64_t start = binfile_dynamic_value(file, DT_SYMTAB), end = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        uint64_t address = binfile_dynamic_value(file, neighbours[i]);
        if (address > start)
            end = MIN(end, address);
    }
    struct extent entries = {.size = end - start};
    struct extent names = {.size = binfile_dynamic_value(file, DT_STRSZ)};
    if (start && binfile_address_to_offset(file, start, &entries.offset) &&
        binfile_address_to_offset(file, binfile_dynamic_value(file, DT_STRTAB), &names.offset))
        load_table(file, entries, names, table);
}

static void load_symbols(struct binfile *file)
{
    file->symbols = xcalloc(TABLE_COUNT, sizeof(*file->symbols));
    if (!load_section(file, SHT_DYNSYM, &file->symbols[EXPORTED]))
        load_dynamic_segment(file, &file->symbols[EXPORTED]);
    load_section(file, SHT_SYMTAB, &file->symbols[ALL]);
}

bool binfile_next_symbol(struct binfile *file, size_t *cursor, struct binfile_symbol *symbol)
{
    if (!file->symbols)
        load_symbols(file);
    size_t exported = file->symbols[EXPORTED].count;
    while (*cursor < exported + file->symbols[ALL].count) {
        size_t index = (*cursor)++;
        const struct symbol_table *table = &file->symbols[index < exported ? EXPORTED : ALL];
        const GElf_Sym *entry = &table->entries[index < exported ? index : index - exported];
        if (entry->st_shndx == SHN_UNDEF || !entry->st_name || entry->st_name >= table->names_size)
            continue;
        *symbol = (struct binfile_symbol){.name = table->names + entry->st_name,
                                          .address = entry->st_value,
                                          .size = entry->st_size,
                                          .type = GELF_ST_TYPE(entry->st_info),
                                          .index = index};
        return true;
    }
    return false;
}

struct binfile_symbol binfile_symbol(struct binfile *file, const char *name)
{
    struct binfile_symbol symbol;
    for (size_t cursor = 0; binfile_next_symbol(file, &cursor, &symbol);)
        if (symbol.name[0] == name[0] && strcmp(symbol.name, name) == 0)
            return symbol;
    return (struct binfile_symbol){0};
}

void binfile_drop_symbols(struct binfile *file)
{
    for (int i = 0; file->symbols && i < TABLE_COUNT; i++) {
        free(file->symbols[i].entries);
        free(file->symbols[i].names);
    }
    free(file->symbols);
    file->symbols = NULL;
}
