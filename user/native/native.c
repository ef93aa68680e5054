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
#include "symbol/stacks.h"

#define MAX_INSTRUCTIONS 65536

_Static_assert(MAX_KERNEL_FRAMES <= MAX_NATIVE_FRAMES, "both kinds use unwinding.frames in turn");

#define MISSING_NAME "[native frames missing]"
#define UNKNOWN_KERNEL_NAME "[unknown]"

/* All that a sample needs of one code address. */
struct instruction {
    struct instruction_key {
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
    struct intern_table instructions;
    uint32_t generation; /* of the symbols that those name */
    unsigned downloads;  /* that had ended when they were looked up */
    struct buffer name;
};

/* One sample on its way into a profile. */
struct unwinding {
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
    symbolizer->spaces.modules =
        (struct native_modules){.debuginfo = debuginfo, .debuginfod = debuginfod};
    return symbolizer;
}

void native_symbolizer_free(struct native_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    native_spaces_free(&symbolizer->spaces);
    kernel_symbols_free(&symbolizer->kernel);
    intern_table_free(&symbolizer->instructions);
    buffer_free(&symbolizer->name);
    free(symbolizer);
}

void native_forget_process(struct native_symbolizer *symbolizer, pid_t pid)
{
    native_spaces_forget(&symbolizer->spaces, pid);
}

int64_t native_newest_process_ns(const struct native_symbolizer *symbolizer)
{
    return symbolizer->spaces.newest_process_ns;
}

static struct instruction *instruction_at(struct native_symbolizer *symbolizer, uint64_t region,
                                          uint64_t address)
{
    uint32_t id =
        intern_record(&symbolizer->instructions, &(struct instruction_key){region, address});
    return INTERNED(struct instruction, symbolizer->instructions, id);
}

/* The frame has no address, which would tell a profile's readers where the kernel lies. */
static void describe_kernel_instruction(const struct unwinding *unwinding,
                                        struct instruction *instruction)
{
    struct native_symbolizer *symbolizer = unwinding->symbolizer;
    if (!symbolizer->has_read_kernel) {
        symbolizer->has_read_kernel = true;
        kernel_symbols_read(&symbolizer->kernel, "/proc/kallsyms");
        if (!symbolizer->kernel.functions.count)
            log_warning("kernel frames have no names, as /proc/kallsyms hides its addresses; "
                        "run with CAP_SYSLOG, and with the sysctl kernel.kptr_restrict below 2");
    }
    const char *name = kernel_symbols_find(&symbolizer->kernel, instruction->key.address);
    instruction->is_last = name && kernel_function_is_tracing(name);
    buffer_clear(&symbolizer->name);
    buffer_printf(&symbolizer->name, "%s_[k]", name ? name : UNKNOWN_KERNEL_NAME);
    instruction->frame =
        symbol_intern_named_frame(unwinding->symbols, symbolizer->name.data, FUNCTION_KERNEL);
}

static void add_kernel_frames(struct unwinding *unwinding)
{
    const struct native_record *record = unwinding->native->record;
    size_t count = MIN(record->kernel_frames, MAX_KERNEL_FRAMES);
    for (size_t i = 0; i < count; i++) {
        struct instruction *instruction =
            instruction_at(unwinding->symbolizer, 0, record->kernel[i] - (i > 0));
        if (!instruction->frame)
            describe_kernel_instruction(unwinding, instruction);
        if (instruction->is_last)
            unwinding->count = 0;
        else if (unwinding->symbolizer->kernel.functions.count || !unwinding->count)
            unwinding->frames[unwinding->count++] = instruction->frame;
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

static void describe_file_instruction(const struct unwinding *unwinding,
                                      const struct native_region *region,
                                      struct instruction *instruction)
{
    struct native_symbolizer *symbolizer = unwinding->symbolizer;
    struct symbols *symbols = unwinding->symbols;
    struct native_module *module = region->module;
    const struct proc_mapping *source = &region->source;
    struct symbol_mapping mapping = {.start = region->key.start,
                                     .limit = region->key.end,
                                     .file_offset =
                                         source->file_offset + region->key.start - source->start,
                                     .file = symbol_intern_text(symbols, source->path)};
    uint64_t address = instruction->key.address,
             offset = address - mapping.start + mapping.file_offset;
    uint64_t bias;
    const char *name = NULL;
    if (module &&
        native_module_load(&symbolizer->spaces.modules, module, unwinding->native->pid, source) &&
        find_bias(region, &bias)) {
        offset = address - bias;
        name = native_module_function(module, offset);
        unwind_rule_find(module->unwind.cfi, offset, &instruction->rule);
        mapping.build_id = symbol_intern_text(symbols, module->file->build_id.hex);
    }
    instruction->is_last = (address >= unwinding->native->interpreter_start &&
                            address < unwinding->native->interpreter_end) ||
                           (name && text_starts_with(name, VM_COLD_NAME));
    if (!name) {
        buffer_clear(&symbolizer->name);
        buffer_printf(&symbolizer->name, "%s+0x%" PRIx64,
                      strcmp(source->path, VDSO_PATH) ? basename(source->path) : "vdso", offset);
        name = symbolizer->name.data;
    }
    struct symbol_function function = {symbol_intern_text(symbols, name), .kind = FUNCTION_NATIVE};
    instruction->frame = symbol_intern_frame(
        symbols, (struct symbol_frame){.function = symbol_intern_function(symbols, function),
                                       .address = address,
                                       .mapping = symbol_intern_mapping(symbols, mapping)});
}

static void add_marker(struct unwinding *unwinding, const char *name)
{
    unwinding->frames[unwinding->count++] =
        symbol_intern_named_frame(unwinding->symbols, name, FUNCTION_MARKER);
}

/* Nothing in the memory tells whose code it is; the PHP function that runs it does. */
static const char *name_of_generated_code(const struct unwinding *unwinding)
{
    uint32_t frame = symbol_stack(unwinding->symbols, unwinding->php_stack)->frame;
    const struct symbol_function *leaf = symbol_frame_function(unwinding->symbols, frame);
    bool is_pcre = leaf->kind == FUNCTION_INTERNAL &&
                   text_starts_with(symbol_string(unwinding->symbols, leaf->name), "preg_");
    return is_pcre ? "[pcre jit]" : "[generated code]";
}

/* Returns whether it got to the VM, or with no PHP running to the start of the thread. */
static bool add_user_frames(struct unwinding *unwinding)
{
    struct native_spaces *spaces = &unwinding->symbolizer->spaces;
    struct unwind_cursor cursor;
    if (!unwind_start(&cursor, unwinding->native->record))
        return false;
    struct native_space *space = native_space_of(spaces, unwinding->native);
    for (size_t depth = 0; depth < MAX_NATIVE_FRAMES; depth++) {
        uint64_t address = unwind_address(&cursor);
        const struct native_region *region = native_space_find(spaces, space, address);
        if (!region)
            return false;
        if (region->kind != REGION_FILE) {
            /* Opcache's code stands in for the VM. Other such code has no unwind table. */
            bool is_vm = region->kind == REGION_OPCACHE_JIT;
            add_marker(unwinding, is_vm ? "[opcache jit]" : name_of_generated_code(unwinding));
            return is_vm;
        }
        struct instruction *instruction =
            instruction_at(unwinding->symbolizer, region->serial, address);
        if (!instruction->frame)
            describe_file_instruction(unwinding, region, instruction);
        unwinding->frames[unwinding->count++] = instruction->frame;
        if (instruction->is_last || instruction->rule.outermost)
            return true;
        if (!unwind_step(&cursor, &instruction->rule))
            return false;
    }
    return false;
}

static uint32_t move_frames_onto(struct unwinding *unwinding, uint32_t stack)
{
    while (unwinding->count)
        stack =
            symbol_intern_stack(unwinding->symbols, stack, unwinding->frames[--unwinding->count]);
    return stack;
}

uint32_t native_extend_stack(struct native_symbolizer *symbolizer, struct symbols *symbols,
                             uint32_t stack, const struct native_stack *native)
{
    if (!native->record)
        return stack_push_marker(symbols, stack, MISSING_NAME);
    if (symbolizer->instructions.count > MAX_INSTRUCTIONS ||
        symbolizer->generation != symbols_generation(symbols) ||
        symbolizer->downloads != downloads_ended()) {
        symbolizer->downloads = downloads_ended();
        intern_table_free(&symbolizer->instructions);
        symbolizer->instructions =
            intern_table_of_records(sizeof(struct instruction), sizeof(struct instruction_key));
        symbolizer->generation = symbols_generation(symbols);
    }
    struct unwinding unwinding = {
        .symbolizer = symbolizer, .symbols = symbols, .native = native, .php_stack = stack};
    /* These first: a short process can end while the kernel's names are being read. */
    if (!add_user_frames(&unwinding))
        add_marker(&unwinding, MISSING_NAME);
    stack = move_frames_onto(&unwinding, stack);
    add_kernel_frames(&unwinding);
    return move_frames_onto(&unwinding, stack);
}
