#include "php/addresses.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "binfile/functions.h"
#include "binfile/symbols.h"

#define MAX_FUNCTION 2048
#define MAX_DYNAMIC_NAMES (8U << 20)
/* Any smaller offset in zend_is_executing() is a step on the way to executor_globals. */
#define MIN_CURRENT_FRAME_OFFSET 256
#define MAX_CURRENT_FRAME_OFFSET 65536

struct search {
    struct binfile *file, *debug;
    relocation_list relocations;
    struct php_addresses *addresses;
};

static struct binfile_symbol find_symbol(const struct search *search, const char *name)
{
    struct binfile_symbol symbol = binfile_symbol(search->file, name);
    if (!symbol.name && search->debug) {
        symbol = binfile_symbol(search->debug, name);
        symbol.index = 0;
    }
    return symbol;
}

static struct code_facts scan_function(const struct search *search, const char *name)
{
    struct binfile_symbol function = find_symbol(search, name);
    uint8_t code[MAX_FUNCTION];
    size_t size =
        binfile_read(search->file, function.address, code, MIN(function.size, sizeof(code)));
    return code_scan(search->file->header.e_machine, code, size, function.address);
}

static bool is_in_bss(const struct binfile *file, uint64_t address)
{
    ARRAY_FOR_EACH (segment, file->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset >= segment->p_filesz && offset < segment->p_memsz)
            return true;
    }
    return false;
}

/* Leaves only the zero-initialized variables among the addresses that a function reads. */
static struct code_facts variables_of(const struct search *search, const char *function)
{
    struct code_facts facts = scan_function(search, function), kept = {0};
    for (size_t i = 0; i < facts.address_count; i++)
        if (is_in_bss(search->file, facts.addresses[i]))
            kept.addresses[kept.address_count++] = facts.addresses[i];
    return kept;
}

static uint64_t only_variable_of(const struct search *search, const char *getter)
{
    struct code_facts facts = variables_of(search, getter);
    return facts.address_count == 1 ? facts.addresses[0] : 0;
}

static void find_global(const struct search *search, enum php_global global, const char *name,
                        const char *suffix)
{
    char full_name[64];
    snprintf(full_name, sizeof(full_name), "%s%s", name, suffix);
    struct binfile_symbol symbol = find_symbol(search, full_name);
    search->addresses->globals[global] = symbol.address;
    ARRAY_FOR_EACH (relocation, search->relocations)
        if (symbol.index && relocation->symbol == symbol.index &&
            relocation->kind == RELOCATION_ADDRESS)
            search->addresses->global_slots[global] = relocation->slot;
}

/* From 7.3 gc_globals is private. gc_active lies between the two flags that have getters. */
static void decode_gc(const struct search *search)
{
    struct php_addresses *addresses = search->addresses;
    uint64_t enabled = only_variable_of(search, "gc_enabled");
    uint64_t protected = only_variable_of(search, "gc_protected");
    if (addresses->threading != THREADING_NONE && enabled == protected)
        addresses->globals[GLOBAL_GC] = enabled;
    else if (addresses->threading == THREADING_NONE && enabled && enabled + 2 == protected)
        addresses->gc_flag = enabled + 1;
}

static void find_globals(const struct search *search, bool zts)
{
    static const char *const suffixes[] = {
        [THREADING_NONE] = "", [THREADING_BY_OFFSET] = "_offset", [THREADING_BY_ID] = "_id"};
    struct php_addresses *addresses = search->addresses;
    if (zts)
        addresses->threading = find_symbol(search, "executor_globals_offset").name
                                   ? THREADING_BY_OFFSET
                                   : THREADING_BY_ID;
    const char *suffix = suffixes[addresses->threading];
    find_global(search, GLOBAL_EXECUTOR, "executor_globals", suffix);
    find_global(search, GLOBAL_COMPILER, "compiler_globals", suffix);
    find_global(search, GLOBAL_SAPI, "sapi_globals", suffix);
    find_global(search, GLOBAL_CORE, "core_globals", suffix);
    find_global(search, GLOBAL_GC, "gc_globals", suffix);
    find_global(search, GLOBAL_FRAMELESS, "zend_flf_functions", "");
    find_global(search, GLOBAL_GENERATOR_CLASS, "zend_ce_generator", "");
    if (!addresses->globals[GLOBAL_GC])
        decode_gc(search);
    addresses->module_initialized = only_variable_of(search, "php_get_module_initialized");
    addresses->configuration = only_variable_of(search, "php_ini_get_configuration_hash");
    addresses->allocator = only_variable_of(search, "zend_mm_get_heap");
    addresses->execute_hook = find_symbol(search, "zend_execute_ex").address;
}

static bool links_glibc(const struct binfile *file)
{
    if (!binfile_dynamic_value(file, DT_NEEDED))
        return binfile_section(file, ".note.ABI-tag");
    size_t size = binfile_dynamic_value(file, DT_STRSZ);
    size = MIN(size, MAX_DYNAMIC_NAMES);
    char *names = xcalloc(size + 1, 1);
    binfile_read(file, binfile_dynamic_value(file, DT_STRTAB), names, size);
    bool found = memmem(names, size, "libc.so.6", sizeof("libc.so.6"));
    free(names);
    return found;
}

/* No build exports _tsrm_ls_cache, but it is the one thread-local variable that `code` reads. */
static bool find_tls(const struct search *search, const struct code_facts *code)
{
    struct php_addresses *addresses = search->addresses;
    addresses->is_glibc = links_glibc(search->file);
    addresses->thread_table = variables_of(search, "ts_resource_ex");
    for (size_t i = 0; i < code->address_count; i++) {
        ARRAY_FOR_EACH (relocation, search->relocations) {
            if (relocation->slot == code->addresses[i] && relocation->kind != RELOCATION_ADDRESS) {
                addresses->tls = *relocation;
                addresses->tls_offset = code->module_offset;
                return true;
            }
        }
    }
    addresses->tls_offset = code->thread_offset;
    return addresses->tls_offset != 0;
}

static uint64_t current_frame_offset(const struct php_addresses *addresses,
                                     const struct code_facts *code)
{
    uint64_t offset = code->tested_offset;
    if (code->tested_address && addresses->threading == THREADING_NONE)
        offset = code->tested_address - addresses->globals[GLOBAL_EXECUTOR];
    return offset >= MIN_CURRENT_FRAME_OFFSET && offset < MAX_CURRENT_FRAME_OFFSET ? offset : 0;
}

/* A target can supply the debug file, and a probe within an instruction breaks others' PHP too. */
static uint64_t find_probed_function(const struct search *search, const char *name)
{
    uint64_t address = find_symbol(search, name).address;
    return binfile_symbol(search->file, name).name || binfile_starts_function(search->file, address)
               ? address
               : 0;
}

static void find_code_and_data(const struct search *search)
{
    struct php_addresses *addresses = search->addresses;
    struct binfile_symbol interpreter = find_symbol(search, "execute_ex");
    addresses->interpreter_start = interpreter.address;
    addresses->interpreter_end = interpreter.address + interpreter.size;
    addresses->set_switch = find_probed_function(search, "OnUpdateBool");
    addresses->uncaught = find_symbol(search, "zend_exception_error").address;
    addresses->bailout = find_symbol(search, "_zend_bailout").address;
    addresses->slow_paths = php_find_slow_paths(search->file);
    addresses->sapi_activate = find_symbol(search, "sapi_activate").address;
    addresses->sapi_deactivate = find_symbol(search, "sapi_deactivate").address;
    addresses->request_start = find_probed_function(search, "php_request_startup");
    addresses->request_end = find_probed_function(search, "zend_deactivate");
    ARRAY_FOR_EACH (segment, search->file->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && segment->p_filesz) {
            addresses->data_address = segment->p_vaddr + segment->p_filesz - 1;
            addresses->data_offset = segment->p_offset + segment->p_filesz - 1;
        }
    }
}

int php_addresses_find(struct binfile *file, struct binfile *debug,
                       const struct php_identity *identity, struct php_addresses *addresses,
                       struct error *error)
{
    *addresses = (struct php_addresses){0};
    struct search search = {.file = file,
                            .debug = debug,
                            .relocations = binfile_relocations(file),
                            .addresses = addresses};
    find_globals(&search, identity->build.zts);
    find_code_and_data(&search);
    struct code_facts is_executing = scan_function(&search, "zend_is_executing");
    addresses->current_frame_offset = current_frame_offset(addresses, &is_executing);
    bool lacks_tls = identity->build.zts && !find_tls(&search, &is_executing);
    ARRAY_FREE(search.relocations);

    if (!addresses->globals[GLOBAL_EXECUTOR] || !addresses->globals[GLOBAL_COMPILER] ||
        !addresses->interpreter_start)
        return FAIL(error, ENOTSUP,
                    "it has no symbol for executor_globals, as when it is both static and "
                    "stripped; give its unstripped build with --debuginfo PATH");
    if (lacks_tls)
        return FAIL(error, ENOTSUP,
                    "the code of its zend_is_executing() does not show where a thread's globals "
                    "are; use a build without ZTS, or one made with -O2");
    return 0;
}

void php_addresses_to_engine(const struct php_addresses *addresses, const struct php_layout *layout,
                             struct engine *engine)
{
    engine->executor_globals = addresses->globals[GLOBAL_EXECUTOR];
    engine->compiler_globals = addresses->globals[GLOBAL_COMPILER];
    engine->sapi_globals = addresses->globals[GLOBAL_SAPI];
    engine->frameless_functions = addresses->globals[GLOBAL_FRAMELESS];
    engine->interpreter_start = addresses->interpreter_start;
    engine->interpreter_end = addresses->interpreter_end;
    engine->threading = addresses->threading;
    if (layout->sg_sapi_started != ABSENT)
        engine->sapi_started = layout->sg_sapi_started;
    if (layout->gc_active != ABSENT) {
        engine->gc_active = layout->gc_active;
        engine->gc_globals = addresses->gc_flag ? addresses->gc_flag - layout->gc_active
                                                : addresses->globals[GLOBAL_GC];
    }
    php_layout_to_zend(layout, &engine->layout);
}
