#include "analysis/packages.h"

#include <string.h>

#include "analysis/package_paths.h"
#include "base/alloc.h"

struct place {
    uint32_t package;
    enum package_role role;
};

static uint32_t php_file(const struct symbols *symbols, uint32_t function)
{
    const struct symbol_function *found = symbol_function(symbols, function);
    return found->kind == FUNCTION_PHP ? found->file : 0;
}

/* By string. */
static struct place *place_files(const struct symbols *symbols, struct intern_table *names)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    bool *is_file = xcalloc(sizes.strings, sizeof(*is_file));
    for (uint32_t id = 1; id < sizes.functions; id++)
        is_file[php_file(symbols, id)] = true;
    struct package_roots roots = {0};
    for (uint32_t id = 1; id < sizes.strings; id++)
        if (is_file[id])
            package_roots_learn(&roots, symbol_string(symbols, id));
    struct place *places = xcalloc(sizes.strings, sizeof(*places));
    struct buffer name = {0};
    for (uint32_t id = 1; id < sizes.strings; id++) {
        if (!is_file[id])
            continue;
        places[id].role = package_of_path(&roots, symbol_string(symbols, id), &name);
        places[id].package = intern_blob(names, name.data, name.size);
    }
    buffer_free(&name);
    package_roots_free(&roots);
    free(is_file);
    return places;
}

struct packages packages_of(const struct symbols *symbols)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct packages packages = {.names = intern_table_of_blobs(),
                                .of_function = xcalloc(sizes.functions, sizeof(uint32_t)),
                                .of_stack = xcalloc(sizes.stacks, sizeof(uint32_t))};
    struct place *places = place_files(symbols, &packages.names);
    for (uint32_t id = 1; id < sizes.functions; id++)
        packages.of_function[id] = places[php_file(symbols, id)].package;

    /* By stack: whether the framework, called from there, works for its owner. */
    bool *employs = xcalloc(sizes.stacks, sizeof(*employs));
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        uint32_t caller = symbol_stack(symbols, id)->caller;
        uint32_t function = symbol_frame(symbols, symbol_stack(symbols, id)->frame)->function;
        uint32_t file = php_file(symbols, function);
        enum package_role role = places[file].role;
        if (role == ROLE_FRONT && symbol_function(symbols, function)->name != file)
            role = ROLE_PACKAGE;
        bool works_for_caller = role == ROLE_NONE || (role == ROLE_FRAMEWORK && employs[caller]);
        packages.of_stack[id] = works_for_caller ? packages.of_stack[caller] : places[file].package;
        employs[id] = role == ROLE_PACKAGE || (role != ROLE_DISPATCHER && employs[caller]);
    }
    free(employs);
    free(places);
    return packages;
}

void packages_free(struct packages *packages)
{
    intern_table_free(&packages->names);
    free(packages->of_function);
    free(packages->of_stack);
}

const char *package_name(const struct packages *packages, uint32_t id)
{
    return INTERNED(struct blob, packages->names, id)->bytes;
}

bool packages_can_be_told(const struct symbols *symbols)
{
    for (uint32_t id = 1; id < symbol_sizes(symbols).functions; id++)
        if (php_file(symbols, id))
            return true;
    return false;
}

static bool has_other_labels(const struct profile *profile, const struct packages *packages)
{
    PROFILE_FOR_EACH (entry, profile) {
        const char *stored = symbol_label_value(profile->symbols, entry->labels, PACKAGE_KEY);
        if (stored && strcmp(stored, package_name(packages, packages->of_stack[entry->stack])) != 0)
            return true;
    }
    return false;
}

bool packages_are_foreign(const struct profile *profile)
{
    struct packages packages = packages_of(profile->symbols);
    bool are_foreign = has_other_labels(profile, &packages);
    packages_free(&packages);
    return are_foreign;
}

struct profile *packages_label(const struct profile *profile)
{
    struct symbols *symbols = profile->symbols;
    struct packages packages = packages_of(symbols);
    bool are_foreign = has_other_labels(profile, &packages);
    struct profile *labelled = profile_new_for(profile);
    PROFILE_FOR_EACH (each, profile) {
        struct profile_entry entry = *each;
        uint32_t owner = packages.of_stack[entry.stack];
        if (owner && !are_foreign && !symbol_label_value(symbols, entry.labels, PACKAGE_KEY))
            entry.labels = symbol_add_label(symbols, entry.labels, PACKAGE_KEY,
                                            package_name(&packages, owner));
        profile_add(labelled, entry);
    }
    packages_free(&packages);
    return labelled;
}
