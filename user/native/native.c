#include "native/native.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "native/kernel.h"
#include "native/space.h"
#include "native/unwind.h"
#include "symbol/frames.h"

#define MAX_SITES 65536

_Static_assert(MAX_KERNEL_FRAMES <= MAX_NATIVE_FRAMES, "both kinds use walk.frames in turn");

#define MISSING_NAME "[native frames missing]"
#define UNKNOWN_KERNEL_NAME "[unknown]"

/* All that a sample needs of one code address. */
struct site {
    struct site_key {
        uint64_t region; /* its serial; 0 for the kernel */
        uint64_t address;
    } key;
    uint32_t frame; /* 0 until it has been looked up */
    bool is_last;   /* the VM, or in the kernel our own tracing */
    struct unwind_rule rule;
};

struct native_symbolizer {
    struct native_spaces spaces;
    struct kernel_symbols kernel;
    bool has_read_kernel;
    struct intern_table sites;
    struct buffer name;
};

/* One sample on its way into a profile. */
struct walk {
    struct native_symbolizer *symbolizer;
    struct symbols *symbols;
    const struct native_stack *native;
    uint32_t php_stack;
    uint32_t frames[MAX_NATIVE_FRAMES + 1]; /* leaf first */
    size_t count;
};

struct native_symbolizer *native_symbolizer_new(const char *debuginfo, bool debuginfod)
{
    struct native_symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
    symbolizer->spaces.modules = (struct native_modules){debuginfo, debuginfod};
    native_forget_profile(symbolizer);
    return symbolizer;
}

void native_symbolizer_free(struct native_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    native_spaces_free(&symbolizer->spaces);
    kernel_symbols_free(&symbolizer->kernel);
    intern_table_free(&symbolizer->sites);
    buffer_free(&symbolizer->name);
    free(symbolizer);
}

void native_forget_process(struct native_symbolizer *symbolizer, pid_t pid)
{
    native_spaces_forget(&symbolizer->spaces, pid);
}

void native_forget_profile(struct native_symbolizer *symbolizer)
{
    intern_table_free(&symbolizer->sites);
    symbolizer->sites = intern_table_of_records(sizeof(struct site), sizeof(struct site_key));
}

static struct site *site_at(struct native_symbolizer *symbolizer, uint64_t region, uint64_t address)
{
    uint32_t id = intern_record(&symbolizer->sites, &(struct site_key){region, address});
    return INTERNED(struct site, symbolizer->sites, id);
}

/* The frame has no address, which would tell a profile's readers where the kernel lies. */
static void describe_kernel_site(const struct walk *walk, struct site *site)
{
    struct native_symbolizer *symbolizer = walk->symbolizer;
    if (!symbolizer->has_read_kernel) {
        symbolizer->has_read_kernel = true;
        kernel_symbols_read(&symbolizer->kernel, "/proc/kallsyms");
        if (!symbolizer->kernel.functions.count)
            log_warning("kernel frames have no names, as /proc/kallsyms hides its addresses; "
                        "run with CAP_SYSLOG, and with the sysctl kernel.kptr_restrict below 2");
    }
    const char *name = kernel_symbols_find(&symbolizer->kernel, site->key.address);
    site->is_last = name && kernel_function_is_tracing(name);
    buffer_clear(&symbolizer->name);
    buffer_printf(&symbolizer->name, "%s_[k]", name ? name : UNKNOWN_KERNEL_NAME);
    site->frame = symbol_intern_named_frame(walk->symbols, symbolizer->name.data, FUNCTION_KERNEL);
}

static void add_kernel_frames(struct walk *walk)
{
    const struct native_record *record = walk->native->record;
    size_t count = MIN(record->kernel_frames, MAX_KERNEL_FRAMES);
    for (size_t i = 0; i < count; i++) {
        struct site *site = site_at(walk->symbolizer, 0, record->kernel[i] - (i > 0));
        if (!site->frame)
            describe_kernel_site(walk, site);
        if (site->is_last)
            walk->count = 0;
        else if (walk->symbolizer->kernel.functions.count || !walk->count)
            walk->frames[walk->count++] = site->frame;
    }
}

static bool find_bias(const struct native_region *region, uint64_t *bias)
{
    const struct binfile *file = region->module->file;
    const struct proc_mapping *source = &region->source;
    if (source->executable)
        return binfile_load_bias(file, source->start, source->file_offset, bias);
    uint64_t address;
    if (!binfile_offset_to_address(file, source->file_offset, &address))
        return false;
    *bias = source->start - address;
    return true;
}

static void describe_file_site(const struct walk *walk, const struct native_region *region,
                               struct site *site)
{
    struct native_symbolizer *symbolizer = walk->symbolizer;
    struct symbols *symbols = walk->symbols;
    struct native_module *module = region->module;
    const struct proc_mapping *source = &region->source;
    struct symbol_mapping mapping = {region->key.start, region->key.end,
                                     source->file_offset + region->key.start - source->start,
                                     symbol_intern_text(symbols, source->path)};
    uint64_t address = site->key.address, offset = address - mapping.start + mapping.file_offset;
    uint64_t bias;
    const char *name = NULL;
    if (module &&
        native_module_load(&symbolizer->spaces.modules, module, walk->native->pid, source) &&
        find_bias(region, &bias)) {
        offset = address - bias;
        name = native_module_function(module, offset);
        unwind_rule_find(module->unwind.cfi, offset, &site->rule);
        mapping.build_id = symbol_intern_text(symbols, module->file->build_id.hex);
    }
    site->is_last =
        (address >= walk->native->interpreter_start && address < walk->native->interpreter_end) ||
        (name && text_starts_with(name, VM_COLD_NAME));
    if (!name) {
        buffer_clear(&symbolizer->name);
        buffer_printf(&symbolizer->name, "%s+0x%" PRIx64,
                      strcmp(source->path, VDSO_PATH) ? basename(source->path) : "vdso", offset);
        name = symbolizer->name.data;
    }
    struct symbol_function function = {symbol_intern_text(symbols, name), .kind = FUNCTION_NATIVE};
    site->frame = symbol_intern_frame(
        symbols, (struct symbol_frame){.function = symbol_intern_function(symbols, function),
                                       .address = address,
                                       .mapping = symbol_intern_mapping(symbols, mapping)});
}

static void add_marker(struct walk *walk, const char *name)
{
    walk->frames[walk->count++] = symbol_intern_named_frame(walk->symbols, name, FUNCTION_MARKER);
}

/* Nothing in the memory tells whose code it is; the PHP function that runs it does. */
static const char *name_of_generated_code(const struct walk *walk)
{
    uint32_t frame = symbol_stack(walk->symbols, walk->php_stack)->frame;
    const struct symbol_function *leaf = symbol_frame_function(walk->symbols, frame);
    bool is_pcre = leaf->kind == FUNCTION_INTERNAL &&
                   text_starts_with(symbol_string(walk->symbols, leaf->name), "preg_");
    return is_pcre ? "[pcre jit]" : "[generated code]";
}

/* Returns whether it got to the VM, or with no PHP running to the start of the thread. */
static bool add_user_frames(struct walk *walk)
{
    struct native_spaces *spaces = &walk->symbolizer->spaces;
    struct unwind_cursor cursor;
    if (!unwind_start(&cursor, walk->native->record))
        return false;
    struct native_space *space = native_space_of(spaces, walk->native);
    for (size_t depth = 0; depth < MAX_NATIVE_FRAMES; depth++) {
        uint64_t address = unwind_address(&cursor);
        const struct native_region *region = native_space_find(spaces, space, address);
        if (!region)
            return false;
        if (region->kind != REGION_FILE) {
            /* Opcache's code stands in for the VM. Other such code has no unwind table. */
            bool is_vm = region->kind == REGION_OPCACHE_JIT;
            add_marker(walk, is_vm ? "[opcache jit]" : name_of_generated_code(walk));
            return is_vm;
        }
        struct site *site = site_at(walk->symbolizer, region->serial, address);
        if (!site->frame)
            describe_file_site(walk, region, site);
        walk->frames[walk->count++] = site->frame;
        if (site->is_last || site->rule.outermost)
            return true;
        if (!unwind_step(&cursor, &site->rule))
            return false;
    }
    return false;
}

static uint32_t move_frames_onto(struct walk *walk, uint32_t stack)
{
    while (walk->count)
        stack = symbol_intern_stack(walk->symbols, stack, walk->frames[--walk->count]);
    return stack;
}

uint32_t native_extend_stack(struct native_symbolizer *symbolizer, struct symbols *symbols,
                             uint32_t stack, const struct native_stack *native)
{
    if (symbolizer->sites.count > MAX_SITES)
        native_forget_profile(symbolizer);
    struct walk walk = {symbolizer, symbols, native, stack};
    /* These first: a short process can end while the kernel's names are being read. */
    if (!add_user_frames(&walk))
        add_marker(&walk, MISSING_NAME);
    stack = move_frames_onto(&walk, stack);
    add_kernel_frames(&walk);
    return move_frames_onto(&walk, stack);
}
