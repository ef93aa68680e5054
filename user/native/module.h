/* The programs and libraries that targets have mapped: one copy of each, however many map it. */
#pragma once

#include "base/hash.h"
#include "binfile/debuginfod.h"
#include "native/table.h"
#include "proc/maps.h"

#define VDSO_PATH "[vdso]"
#define VM_NAME "execute_ex"
#define VM_COLD_NAME "execute_ex.cold"

struct native_function {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* an offset in `names` */
};

struct native_module {
    struct native_module_key {
        uint64_t device, inode, changed_ns; /* an inode's number is used again */
    } key;
    unsigned users;
    int fd; /* held until it is loaded, in case its processes have gone by then; or -1 */
    bool tried;
    struct binfile *file;      /* NULL unless loaded. Its descriptor is closed. */
    struct download *download; /* of its debug file, or NULL */
    struct unwind_table unwind;
    ARRAY(struct native_function) functions; /* in address order */
    struct buffer names;
    size_t bytes;
    UT_hash_handle hh;
};

struct native_modules {
    const char *debuginfo; /* --debuginfo */
    bool debuginfod;
    struct native_module *table;
    size_t held_descriptors, bytes;
};

/* NULL if the file cannot be opened. */
struct native_module *native_module_acquire(struct native_modules *modules, pid_t pid,
                                            const struct proc_mapping *mapping);
void native_module_release(struct native_modules *modules, struct native_module *module);

/* Reads its unwind table and symbols, once. `pid` has it at `mapping`. False if it is unusable. */
bool native_module_load(struct native_modules *modules, struct native_module *module, pid_t pid,
                        const struct proc_mapping *mapping);
/* NULL unless a symbol covers this link-time address. */
const char *native_module_function(const struct native_module *module, uint64_t address);
