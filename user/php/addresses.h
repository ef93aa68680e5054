/* Where a binary keeps the variables and functions that we need, as link-time addresses. */
#pragma once

#include "binfile/binfile.h"
#include "binfile/relocations.h"
#include "php/code.h"
#include "php/identity.h"
#include "php/slow_paths.h"

enum php_global {
    GLOBAL_EXECUTOR,
    GLOBAL_COMPILER,
    GLOBAL_SAPI,
    GLOBAL_GC,
    GLOBAL_FRAMELESS,
    GLOBAL_GENERATOR_CLASS,
    GLOBAL_CORE,
    GLOBAL_COUNT
};

/* Any address may be 0, for unknown, but the executor's and compiler's globals. */
struct php_addresses {
    uint64_t globals[GLOBAL_COUNT];
    /* A host that uses one of libphp's variables gets its own copy. These words say which won. */
    uint64_t global_slots[GLOBAL_COUNT];
    enum threading threading;
    uint64_t gc_flag; /* NTS from 7.3, in place of GLOBAL_GC: gc_globals.gc_active itself */
    uint64_t module_initialized, configuration;
    uint64_t execute_hook; /* zend_execute_ex, which an extension can point at itself */
    uint64_t interpreter_start, interpreter_end, request_start, request_end, set_switch;
    uint64_t uncaught, bailout; /* zend_exception_error() and _zend_bailout() */
    uint64_t allocator;         /* alloc_globals, as the addresses in struct engine */
    struct php_slow_paths slow_paths;
    uint64_t sapi_activate, sapi_deactivate;
    /* A byte that stays mapped from the file, and writable, whatever becomes of the code. */
    uint64_t data_address, data_offset;
    /* Where zend_is_executing() looks for current_execute_data; 0 if its code does not tell. */
    uint64_t current_frame_offset;

    /* ZTS. tsrm_ls_cache lies `tls_offset` from the thread pointer, or from what `tls` gives. */
    struct relocation tls;
    int64_t tls_offset;
    bool is_glibc;
    struct code_facts thread_table; /* one of its addresses is tsrm_tls_table */
};

/* `debug` may be NULL; it gives the symbols that a static program has lost. */
int php_addresses_find(struct binfile *file, struct binfile *debug,
                       const struct php_identity *identity, struct php_addresses *addresses,
                       struct error *error);
void php_addresses_to_engine(const struct php_addresses *addresses, const struct php_layout *layout,
                             struct engine *engine);
