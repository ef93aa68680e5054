/* Where each process has its code. Forked workers share the records of what they map alike. */
#pragma once

#include "native/module.h"
#include "native/native.h"

enum region_kind {
    REGION_FILE,
    REGION_OPCACHE_JIT,
    REGION_GENERATED, /* by PCRE, libffi or the like */
};

struct native_region {
    struct native_region_key {
        uint64_t lineage, start, end, file_offset, device, inode;
    } key;
    uint64_t serial; /* never used again, as its address is */
    enum region_kind kind;
    /* What is mapped here; for code that was moved to huge pages, the file's mapping below it. */
    struct proc_mapping source;
    struct native_module *module; /* NULL if there is no file, or it could not be opened */
    unsigned users;
    UT_hash_handle hh;
};

struct native_space;

struct native_spaces {
    struct native_modules modules;
    struct native_region *regions;
    struct native_space *processes, *lineages;
    uint64_t last_serial;
    int64_t newest_process_ns; /* when it was met */
};

void native_spaces_free(struct native_spaces *spaces);
void native_spaces_forget(struct native_spaces *spaces, pid_t pid);

/* Both results last until the next call that takes `spaces`, except that `space` outlasts finds. */
struct native_space *native_space_of(struct native_spaces *spaces,
                                     const struct native_stack *native);
/* NULL if no code is known to be there. */
struct native_region *native_space_find(struct native_spaces *spaces, struct native_space *space,
                                        uint64_t address);
