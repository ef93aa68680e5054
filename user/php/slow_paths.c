#include "php/slow_paths.h"

#include "binfile/functions.h"
#include "binfile/symbols.h"
#include "php/code.h"

#define MAX_FUNCTION 4096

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

/* The others are its own cold part, a panic and the like. */
static struct function largest_callee(const struct binfile *file, struct function caller)
{
    struct function largest = {0};
    branch_list targets = branches_of(file, caller);
    ARRAY_FOR_EACH (target, targets) {
        uint64_t size = is_in_text(file, *target) ? binfile_function_size(file, *target) : 0;
        if (size > largest.size)
            largest = (struct function){*target, size};
    }
    ARRAY_FREE(targets);
    return largest;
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

struct php_slow_paths php_find_slow_paths(struct binfile *file)
{
    struct php_slow_paths paths = {
        .delayed_error =
            largest_callee(file, exported(file, "zend_mm_delayed_error_or_panic")).address};
    struct function slots = largest_callee(file, exported(file, "_emalloc_56"));
    struct function pages = largest_callee(file, exported(file, "_emalloc_large"));
    struct function huge = largest_callee(file, exported(file, "_emalloc_huge"));
    /* Each must have a second caller, or it is something else. */
    if (calls(file, slots, pages) && calls(file, exported(file, "_emalloc"), huge)) {
        paths.pages = pages.address;
        paths.huge = huge.address;
        paths.slots_start = slots.address;
        paths.slots_end = slots.address + slots.size;
    }
    return paths;
}
