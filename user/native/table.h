/*
 * A module's .eh_frame. libdw believes what it reads, and ten bytes can make it allocate gigabytes,
 * so it never sees the target's file: only a copy of the entries that have been checked.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binfile/binfile.h"

struct unwind_image;

struct unwind_table {
    Dwarf_CFI *cfi; /* NULL if the module has no usable table */
    Elf_Data entries;
    uint64_t address; /* of `entries`, at link time */
    struct unwind_image *image;
    Elf *elf;
};

/* Keeps the entries up to the first that is damaged or past a limit. */
void unwind_table_read(struct unwind_table *table, const struct binfile *file);
void unwind_table_free(struct unwind_table *table);
/* Reads the entry at `*offset`, and advances that. False at the end. */
bool unwind_table_next(const struct unwind_table *table, Dwarf_Off *offset, Dwarf_CFI_Entry *entry);
