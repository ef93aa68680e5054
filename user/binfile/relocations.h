/* The words that the loader fills in with a symbol's address or a thread-local variable's place. */
#pragma once

#include "binfile/binfile.h"

enum relocation_kind {
    RELOCATION_ADDRESS,        /* of the definition that won, which may be another file's */
    RELOCATION_TLS_OFFSET,     /* from the thread pointer */
    RELOCATION_TLS_MODULE,     /* the next word holds the offset in that module's block */
    RELOCATION_TLS_DESCRIPTOR, /* a function and its argument */
};

struct relocation {
    enum relocation_kind kind;
    uint64_t slot; /* the word's link-time address */
    size_t symbol; /* binfile_symbol.index, or 0 */
};

typedef ARRAY(struct relocation) relocation_list;

/* Release with ARRAY_FREE(). */
relocation_list binfile_relocations(const struct binfile *file);
