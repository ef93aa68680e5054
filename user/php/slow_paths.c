#include "php/slow_paths.h"

#include "binfile/functions.h"
#include "binfile/symbols.h"
#include "php/code.h"

#define MAX_FUNCTION 4096
/* A function that is larger has more in it than one call of a slow path. */
#define MAX_WRAPPER 256

struct function {
    uint64_t address, size;
};

static struct function exported(struct binfile *file, const char *name)
{
    struct binfile_symbol symbol = binfile_symbol(file, name);
    return (struct function){symbol.address, symbol.size};
}

static branch_list branches_of(const struct binfile *file, struct function function)
{
    uint8_t code[MAX_FUNCTION];
    size_t size = binfile_read(file, function.address, code, MIN(function.size, sizeof(code)));
    return code_branches(file->header.e_machine, code, size, function.address);
}

/* The unwind table lists all stubs for other files' functions as one. */
static bool is_in_text(const struct binfile *file, uint64_t address)
{
    GElf_Shdr text;
    Elf_Scn *section = binfile_section(file, ".text");
    return !section || !gelf_getshdr(section, &text) || address - text.sh_addr < text.sh_size;
}

static bool calls(const struct binfile *file, struct function caller, struct function callee)
{
    bool does = false;
    branch_list targets = branches_of(file, caller);
    ARRAY_FOR_EACH (target, targets)
        does |= *target == callee.address;
    ARRAY_FREE(targets);
    return does;
}

/* Each must have this second caller, or this callee of its own, or it is something else. */
struct proof {
    const struct function *caller, *callee;
};

/* The others are its own cold part, a panic and the like. */
static struct function largest_callee(const struct binfile *file, struct function caller,
                                      struct proof proof)
{
    struct function largest = {0};
    branch_list targets = branches_of(file, caller);
    ARRAY_FOR_EACH (target, targets) {
        struct function callee = {
            *target, is_in_text(file, *target) ? binfile_function_size(file, *target) : 0};
        if (callee.size > largest.size && (!proof.caller || calls(file, *proof.caller, callee)) &&
            (!proof.callee || calls(file, callee, *proof.callee)))
            largest = callee;
    }
    ARRAY_FREE(targets);
    return largest;
}

static struct function find_huge(struct binfile *file, struct function slots)
{
    struct function any = exported(file, "_emalloc"), wrapper = exported(file, "_emalloc_huge");
    if (wrapper.size <= MAX_WRAPPER)
        return largest_callee(file, wrapper, (struct proof){.caller = &any});
    /* gcc -O3 copies it into the wrapper, which is for sizes known at compile time. A huge block
     * is listed in a small one. */
    return largest_callee(file, any, (struct proof){.callee = &slots});
}

struct php_slow_paths php_find_slow_paths(struct binfile *file)
{
    struct function delayer = exported(file, "zend_mm_delayed_error_or_panic");
    struct php_slow_paths paths = {.delayed_error =
                                       largest_callee(file, delayer, (struct proof){0}).address};
    struct function large = exported(file, "_emalloc_large");
    struct function slots = largest_callee(file, exported(file, "_emalloc_56"), (struct proof){0});
    struct function pages = largest_callee(file, large, (struct proof){.caller = &slots});
    struct function huge = find_huge(file, slots);
    if (large.size <= MAX_WRAPPER && pages.address && huge.address) {
        paths.pages = pages.address;
        paths.huge = huge.address;
        paths.slots_start = slots.address;
        paths.slots_end = slots.address + slots.size;
    }
    return paths;
}
