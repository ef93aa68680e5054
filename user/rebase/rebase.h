/* Turns one binary's run-time addresses in a pprof file into link-time ones. */
#pragma once

#include "binfile/binfile.h"
#include "pprof/file.h"

/* The smallest page of any system. A binary is always moved by a multiple of it. */
#define REBASE_PAGE_SIZE 4096

struct rebase_options {
    bool has_load_address;
    uint64_t load_address; /* used only if the profile has no usable mapping of the binary */
    const char *new_path;  /* unless NULL, where the binary's mappings are to find it */
};

struct rebase_outcome {
    enum {
        REBASE_BY_MAPPINGS,
        REBASE_BY_SYMBOLS,
        REBASE_BY_LOAD_ADDRESS
    } basis;
    size_t moved, locations;
};

/* Afterwards `profile` can only be encoded or freed: its mappings no longer match their index. */
int rebase(struct pprof_file *profile, struct binfile *binary, const struct rebase_options *options,
           struct rebase_outcome *outcome, struct error *error);
