#include "native/module.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "binfile/debugfile.h"
#include "binfile/symbols.h"
#include "native/cold.h"
#include "native/search.h"
#include "proc/files.h"

#define MAX_HELD_DESCRIPTORS 256
/* What libdw keeps of a table, with the table itself, as a multiple of its size. */
#define UNWIND_TABLE_GROWTH 4
#define MAX_NAME_BYTES (64U << 20) /* of one module */
#define MAX_LOADED_BYTES (256U << 20)
#define MAX_NAME_LENGTH 1024

static bool is_vdso(const struct proc_mapping *mapping)
{
    return strcmp(mapping->path, VDSO_PATH) == 0;
}

/* The kernel gives every 64-bit process the same vdso, so ours stands for a target's. */
static int open_own_vdso(void)
{
    struct proc_maps maps = {0};
    const struct proc_mapping *vdso = NULL;
    if (proc_maps_read(getpid(), &maps) == 0)
        vdso = proc_maps_find(&maps, getauxval(AT_SYSINFO_EHDR));
    int fd = vdso ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (fd >= 0 && write(fd, (const void *)vdso->start, vdso->end - vdso->start) < 0) {
        close(fd);
        fd = -1;
    }
    proc_maps_free(&maps);
    return fd;
}

struct native_module *native_module_acquire(struct native_modules *modules, pid_t pid,
                                            const struct proc_mapping *mapping)
{
    struct native_module_key key = {0};
    int fd = -1;
    if (!is_vdso(mapping)) {
        struct stat about = {0};
        fd = mapping->inode ? proc_open_mapped(pid, mapping) : -1;
        if (fd < 0)
            return NULL;
        fstat(fd, &about);
        key = (struct native_module_key){mapping->device, mapping->inode,
                                         (uint64_t)about.st_ctim.tv_sec * NS_PER_S +
                                             about.st_ctim.tv_nsec};
    }
    struct native_module *module;
    HASH_FIND(hh, modules->table, &key, sizeof(key), module);
    if (!module) {
        module = xcalloc(1, sizeof(*module));
        module->key = key;
        module->fd = -1;
        HASH_ADD(hh, modules->table, key, sizeof(key), module);
    }
    if (fd >= 0 && module->fd < 0 && !module->tried &&
        modules->held_descriptors < MAX_HELD_DESCRIPTORS) {
        module->fd = fd;
        modules->held_descriptors++;
    } else if (fd >= 0) {
        close(fd);
    }
    module->users++;
    return module;
}

static int take_descriptor(struct native_modules *modules, struct native_module *module)
{
    int fd = module->fd;
    modules->held_descriptors -= fd >= 0;
    module->fd = -1;
    return fd;
}

void native_module_release(struct native_modules *modules, struct native_module *module)
{
    if (!module || --module->users)
        return;
    HASH_DEL(modules->table, module);
    if (module->fd >= 0)
        close(take_descriptor(modules, module));
    modules->bytes -= module->bytes;
    if (module->download)
        binfile_close(download_finish(module->download));
    unwind_table_free(&module->unwind);
    binfile_close(module->file);
    ARRAY_FREE(module->functions);
    buffer_free(&module->names);
    free(module);
}

static void add_function(struct native_module *module, const char *name, struct code_range code)
{
    if (!code.size || code.size > UINT32_MAX || module->names.size > MAX_NAME_BYTES)
        return;
    size_t length = strnlen(name, MAX_NAME_LENGTH);
    const char *version = memchr(name, '@', length);
    ARRAY_PUSH(module->functions, (struct native_function){code.start, (uint32_t)code.size,
                                                           (uint32_t)module->names.size});
    buffer_append(&module->names, name, version ? (size_t)(version - name) : length);
    buffer_append(&module->names, "", 1);
}

static void add_functions(struct native_module *module, struct binfile *file)
{
    struct binfile_symbol symbol;
    for (size_t cursor = 0; file && binfile_next_symbol(file, &cursor, &symbol);)
        if (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC)
            add_function(module, symbol.name, (struct code_range){symbol.address, symbol.size});
}

/* Unwinding must know it, to stop there. */
static void add_cold_part_of_vm(struct native_module *module)
{
    struct binfile_symbol vm = binfile_symbol(module->file, VM_NAME);
    if (vm.address)
        add_function(
            module, VM_COLD_NAME,
            native_find_cold_part(&module->unwind, (struct code_range){vm.address, vm.size}));
}

/* Of several names for one address the plainest sorts last: "read" after "__GI___libc_read". */
static int compare_functions(const void *left, const void *right, void *names)
{
    const struct native_function *a = left, *b = right;
    if (a->address != b->address)
        return ORDER(a->address, b->address);
    const char *name_a = (const char *)names + a->name, *name_b = (const char *)names + b->name;
    int order = ORDER(strspn(name_b, "_"), strspn(name_a, "_"));
    if (!order)
        order = ORDER(strlen(name_b), strlen(name_a));
    return order ? order : strcmp(name_b, name_a);
}

/* --debuginfo is meant for PHP, but is offered to every module. */
static bool describes(struct binfile *debug, struct binfile *binary)
{
    if (binary->build_id.hex[0])
        return strcmp(debug->build_id.hex, binary->build_id.hex) == 0;
    struct binfile_symbol ours = binfile_symbol(binary, VM_NAME);
    struct binfile_symbol theirs = binfile_symbol(debug, VM_NAME);
    return ours.address && ours.address == theirs.address && ours.size == theirs.size;
}

static struct binfile *open_debug_file(const struct native_modules *modules, struct binfile *binary,
                                       pid_t pid, const char *path)
{
    struct binfile *given = NULL;
    if (modules->debuginfo && binfile_open_path(modules->debuginfo, &given, NULL) == 0 &&
        describes(given, binary))
        return given;
    binfile_close(given);
    if (binfile_section(binary, ".symtab"))
        return NULL;
    struct debug_search search = {.open_in_root = proc_open_in_root, .pid = pid};
    return debugfile_find(binary, proc_path_in_root(pid, path), &search);
}

/* Closes `debug`, which may be NULL. */
static void add_debug_functions(struct native_modules *modules, struct native_module *module,
                                struct binfile *debug)
{
    add_functions(module, debug);
    binfile_close(debug);
    if (module->functions.count)
        qsort_r(module->functions.items, module->functions.count, sizeof(struct native_function),
                compare_functions, module->names.data);
    modules->bytes -= module->bytes;
    module->bytes = UNWIND_TABLE_GROWTH * module->unwind.entries.d_size + module->names.size +
                    module->functions.count * sizeof(struct native_function);
    modules->bytes += module->bytes;
}

static void take_download(struct native_modules *modules, struct native_module *module)
{
    if (!module->download || !download_has_ended(module->download))
        return;
    struct binfile *debug = download_finish(module->download);
    module->download = NULL;
    if (debug && describes(debug, module->file))
        add_debug_functions(modules, module, debug);
    else
        binfile_close(debug);
}

static void read_functions(struct native_modules *modules, struct native_module *module, pid_t pid,
                           const char *path)
{
    struct binfile *file = module->file, *debug = open_debug_file(modules, file, pid, path);
    /* The ring waits for this call, and must not wait for a server. */
    if (!debug && modules->debuginfod && file->build_id.hex[0] && !binfile_section(file, ".symtab"))
        module->download = download_start(&file->build_id);
    add_functions(module, file);
    add_cold_part_of_vm(module);
    binfile_drop_symbols(file);
    add_debug_functions(modules, module, debug);
    take_download(modules, module);
    if (module->download)
        log_note("the symbols of %s are on their way; until they come, its frames show offsets",
                 path);
}

bool native_module_load(struct native_modules *modules, struct native_module *module, pid_t pid,
                        const struct proc_mapping *mapping)
{
    take_download(modules, module);
    if (module->tried || modules->bytes > MAX_LOADED_BYTES)
        return module->file;
    int fd = take_descriptor(modules, module);
    if (fd < 0)
        fd = is_vdso(mapping) ? open_own_vdso() : proc_open_mapped(pid, mapping);
    if (fd < 0)
        return false;
    module->tried = true;
    if (binfile_open(fd, mapping->path, &module->file, NULL) < 0)
        return false;
    unwind_table_read(&module->unwind, module->file);
    read_functions(modules, module, pid, mapping->path);
    elf_cntl(module->file->elf, ELF_C_FDDONE);
    close(module->file->fd);
    module->file->fd = -1;
    return true;
}

const char *native_module_function(const struct native_module *module, uint64_t address)
{
    size_t next = count_at_or_below(module->functions.items, module->functions.count,
                                    sizeof(struct native_function), address);
    if (!next)
        return NULL;
    const struct native_function *function = &module->functions.items[next - 1];
    const char *name = module->names.data + function->name;
    return address - function->address < function->size && *name ? name : NULL;
}
