/* The symbols that a file defines: those it exports, then those of .symtab. */
#pragma once

#include "binfile/binfile.h"

struct binfile_symbol {
    const char *name; /* untrusted bytes; lives until the symbols are dropped */
    uint64_t address; /* link-time; for STT_TLS, the offset in the file's TLS block */
    uint64_t size;
    unsigned type; /* STT_* */
    size_t index;  /* relocations name an exported symbol by this */
};

/* Start with *cursor = 0. False after the last. A symbol in both tables comes twice. */
bool binfile_next_symbol(struct binfile *file, size_t *cursor, struct binfile_symbol *symbol);
/* A search through all of them. The address is 0, and the name NULL, if there is none. */
struct binfile_symbol binfile_symbol(struct binfile *file, const char *name);
/* Frees the tables; the next use loads them again. */
void binfile_drop_symbols(struct binfile *file);
