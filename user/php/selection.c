#include "php/selection.h"

#include <string.h>

#include "base/alloc.h"
#include "binfile/symbols.h"

struct choice {
    struct binfile *file;
    const struct php_identity *identity;
    struct php_runtime *runtime;
};

int layout_overrides_load(struct layout_overrides *overrides,
                          const struct php_finder_options *options, struct error *error)
{
    overrides->options = *options;
    if (options->debuginfo) {
        struct binfile *file;
        int status = binfile_open_path(options->debuginfo, &file, error);
        if (status == 0)
            status = binfile_require_native(file, error);
        binfile_close(file);
        if (status < 0)
            return FAIL(error, -status, "--debuginfo: %s", error->text);
    }
    int status = 0;
    for (size_t i = 0; i < MAX_OFFSETS_FILES && options->offsets[i] && status == 0; i++)
        status = php_layout_read_file(options->offsets[i], &overrides->offsets[i], error);
    return status;
}

/* All that can be checked with no process. */
static int check_against_binary(const struct choice *choice, struct error *error)
{
    const struct php_layout *layout = &choice->runtime->layout;
    char its[PHP_BUILD_NAME_SIZE], needed[PHP_BUILD_NAME_SIZE];
    if (!php_build_matches(&layout->build, &choice->identity->build))
        return FAIL(error, ENOTSUP, "it is for %s, and this binary is %s",
                    php_build_name(&layout->build, its),
                    php_build_name(&choice->identity->build, needed));
    uint64_t used = choice->runtime->addresses.current_frame_offset;
    if (used && used != layout->eg_current_execute_data)
        return FAIL(error, ENOTSUP,
                    "it puts current_execute_data at %u, and this binary's code has it at %lu",
                    layout->eg_current_execute_data, used);
    return 0;
}

/*
 * Until its first release candidate a version changes its structs, and this number with them. After
 * that the number may rise alone, which `may_be_later` allows: no table of ours is earlier.
 */
static int check_table(const struct choice *choice, bool may_be_later, struct error *error)
{
    int status = check_against_binary(choice, error);
    uint32_t api = choice->runtime->layout.module_api;
    if (status == 0 && api != ABSENT && !choice->runtime->layout.borrowed_from[0] &&
        (may_be_later ? api > choice->identity->module_api : api != choice->identity->module_api))
        return FAIL(error, ENOTSUP, "it is for API %u, and this binary has API %u", api,
                    choice->identity->module_api);
    return status;
}

static bool is_same_to_walker(const struct php_layout *one, const struct php_layout *other)
{
    struct zend_layout first, second;
    php_layout_to_zend(one, &first);
    php_layout_to_zend(other, &second);
    return memcmp(&first, &second, sizeof(first)) == 0;
}

/* Another version's file with its label changed may differ only where no live check looks. */
static int check_not_relabelled(const struct choice *choice, struct error *error)
{
    const struct php_layout *layout = &choice->runtime->layout;
    struct php_layout table;
    if (!php_layout_table(&layout->build, &table) || is_same_to_walker(&table, layout))
        return 0;
    char name[PHP_BUILD_NAME_SIZE];
    for (size_t i = 0; php_layout_table_at(i, &table); i++)
        if (table.build.machine == layout->build.machine && is_same_to_walker(&table, layout))
            return FAIL(error, ENOTSUP, "its values are those of %s",
                        php_build_name(&table.build, name));
    return 0;
}

/* Returns 1 if one is for this build. Else `passed_over` says why not. */
static int use_offsets_file(const struct choice *choice, const struct layout_overrides *overrides,
                            struct error *passed_over, struct error *error)
{
    const char *const *paths = overrides->options.offsets;
    for (size_t i = 0; i < MAX_OFFSETS_FILES && paths[i]; i++) {
        choice->runtime->layout = overrides->offsets[i];
        if (check_table(choice, false, error) < 0) {
            if (!i || php_build_matches(&overrides->offsets[i].build, &choice->identity->build))
                error_set(passed_over, "--offsets %s does not fit: %s", paths[i], error->text);
            continue;
        }
        if (check_not_relabelled(choice, error) < 0)
            return FAIL(error, ENOTSUP,
                        "--offsets %s does not fit: %s; leave --offsets out, or make this build's "
                        "own file with `phpperf offsets`",
                        paths[i], error->text);
        choice->runtime->layout_source = xasprintf("offsets file %s", paths[i]);
        passed_over->text[0] = '\0';
        return 1;
    }
    return 0;
}

/* With no build id to vouch for DWARF: is it unlike this version's table, and like another's? */
static int check_likeness(const struct choice *choice, Dwarf *dwarf, struct error *error)
{
    const struct php_build *build = &choice->identity->build;
    struct php_layout table, guess;
    if (!php_layout_table(build, &table) || is_same_to_walker(&table, &choice->runtime->layout) ||
        php_layout_from_dwarf(dwarf, &(struct php_build){.machine = build->machine}, "", &guess,
                              NULL) < 0 ||
        php_build_matches(&guess.build, build))
        return 0;
    char name[PHP_BUILD_NAME_SIZE];
    return FAIL(error, ENOTSUP, "its types are those of %s", php_build_name(&guess.build, name));
}

static int use_dwarf(const struct choice *choice, const struct binfile *holder,
                     const struct debug_search *search, bool is_vouched_for, struct error *error)
{
    struct php_runtime *runtime = choice->runtime;
    struct debug_dwarf dwarf;
    int status = debug_dwarf_open(holder, search, &dwarf, error);
    if (status < 0)
        return status;
    status = php_layout_from_dwarf(dwarf.dwarf, &choice->identity->build, holder->name,
                                   &runtime->layout, error);
    /* libdw 0.188 does not follow DWARF 5's references into a supplement. */
    if (status == -ENODATA && dwarf.supplement)
        status = php_layout_from_dwarf(dwarf.supplement, &choice->identity->build, holder->name,
                                       &runtime->layout, error);
    if (status == 0)
        status = check_against_binary(choice, error);
    if (status == 0 && !is_vouched_for)
        status = check_likeness(choice, dwarf.dwarf, error);
    debug_dwarf_close(&dwarf);
    if (status < 0)
        return status;
    const char *table = runtime->layout.borrowed_from;
    runtime->layout_source = xasprintf("DWARF in %s%s%s", holder->name,
                                       table[0] ? ", with what it lacks from table " : "", table);
    return 0;
}

static bool defines_elsewhere(struct binfile *debug, struct binfile *file, const char *name)
{
    struct binfile_symbol its = binfile_symbol(debug, name), ours = binfile_symbol(file, name);
    return its.name && ours.name && its.address != ours.address;
}

static bool ids_differ(const struct build_id *one, const struct build_id *other)
{
    return one->hex[0] && other->hex[0] && strcmp(one->hex, other->hex) != 0;
}

static int check_given_file(struct binfile *given, struct binfile *file, struct error *error)
{
    if (given->header.e_machine != file->header.e_machine)
        return FAIL(error, ENOTSUP, "it is for %s", machine_name(given->header.e_machine));
    if (debugfile_is_supplement(given))
        return 0;
    if (ids_differ(&given->build_id, &file->build_id))
        return FAIL(error, ENOTSUP, "it is of another build: its id is %s, and the binary's %s",
                    given->build_id.hex, file->build_id.hex);
    if (defines_elsewhere(given, file, "execute_ex") ||
        defines_elsewhere(given, file, "zend_ce_generator"))
        return FAIL(error, ENOTSUP, "it is of another build: its symbols lie elsewhere");
    return 0;
}

static int refuse_given(const struct binfile *given, struct error *error)
{
    return FAIL(error, ENOTSUP,
                "--debuginfo %s does not fit: %s; leave --debuginfo out, or give this build's own "
                "debug file",
                given->name, error->text);
}

/* Some of the types may have stayed in the debug file, so that is used too if it can be found. */
static int use_given_supplement(const struct choice *choice, const struct binfile *given,
                                const struct binfile *found, const struct debug_search *search,
                                struct error *error)
{
    const struct binfile *holder = found ? found : choice->file;
    struct build_id wanted = debugfile_wanted_supplement(holder);
    bool is_named = wanted.hex[0] && given->build_id.hex[0];
    if (ids_differ(&wanted, &given->build_id))
        return FAIL(error, ENOTSUP, "it is of another build: its id is %s, and %s wants %s",
                    given->build_id.hex, holder->name, wanted.hex);
    struct debug_search with_it = *search;
    with_it.supplement = given->name;
    int status = wanted.hex[0] ? use_dwarf(choice, holder, &with_it, true, error) : -ENODATA;
    if (status == -ENODATA)
        status = use_dwarf(choice, given, &(struct debug_search){0}, is_named, error);
    return status;
}

static int use_given(const struct choice *choice, const struct binfile *given,
                     const struct binfile *found, const struct debug_search *search,
                     struct error *error)
{
    int status;
    if (debugfile_is_supplement(given)) {
        status = use_given_supplement(choice, given, found, search, error);
    } else {
        bool ids_agree = given->build_id.hex[0] && choice->file->build_id.hex[0];
        struct debug_search own_root = {.debuginfod = search->debuginfod};
        status = use_dwarf(choice, given, &own_root, ids_agree, error);
    }
    return status < 0 ? refuse_given(given, error) : 0;
}

static int use_table(const struct choice *choice, const struct error *dwarf_trouble,
                     struct error *error)
{
    char name[PHP_BUILD_NAME_SIZE];
    php_build_name(&choice->identity->build, name);
    const char *dwarf = dwarf_trouble->text[0] ? dwarf_trouble->text : "it has no DWARF for Zend";
    if (!php_layout_table(&choice->identity->build, &choice->runtime->layout))
        return FAIL(error, ENOTSUP, "%s, and there is no table for %s; " PHP_LAYOUT_FIX, dwarf,
                    name);
    if (check_table(choice, true, error) < 0)
        return FAIL(error, ENOTSUP, "%s, and table %s does not fit: %s; " PHP_LAYOUT_FIX, dwarf,
                    name, error->text);
    choice->runtime->layout_source = dwarf_trouble->text[0]
                                         ? xasprintf("table %s (%s)", name, dwarf)
                                         : xasprintf("table %s", name);
    return 0;
}

static int use_what_is_found(const struct choice *choice, const struct binfile *found,
                             const struct debug_search *search, struct error *error)
{
    struct error trouble = {0};
    const struct binfile *holders[] = {choice->file, found};
    for (size_t i = 0; i < COUNT_OF(holders) && holders[i]; i++) {
        int status = use_dwarf(choice, holders[i], search, true, error);
        if (status == 0)
            return 0;
        if (status != -ENODATA)
            error_set(&trouble, "its DWARF is unusable: %s", error->text);
    }
    return use_table(choice, &trouble, error);
}

int php_select_layout(struct binfile *file, const struct php_identity *identity,
                      const struct layout_overrides *overrides, const struct debug_search *search,
                      struct php_runtime *runtime, struct error *error)
{
    if (identity->build.version < PHP_OLDEST_VERSION)
        return FAIL(error, ENOTSUP, "phpperf needs PHP 7.0 or later; upgrade PHP");
    struct choice choice = {.file = file, .identity = identity, .runtime = runtime};
    struct binfile *given = NULL, *found = NULL;
    struct error passed_over = {0};
    const char *debuginfo = overrides->options.debuginfo;
    int status = debuginfo ? binfile_open_path(debuginfo, &given, error) : 0;
    if (given && check_given_file(given, file, error) < 0) {
        if (overrides->options.has_many_targets)
            error_set(&passed_over, "--debuginfo %s does not fit: %s", given->name, error->text);
        else
            status = refuse_given(given, error);
        binfile_close(given);
        given = NULL;
    }
    bool describes_binary = given && !debugfile_is_supplement(given);
    if (status == 0 && !describes_binary)
        found = debugfile_find(file, file->name, search);
    if (!found && !debugfile_wanted_supplement(file).hex[0])
        runtime->root_id = 0;
    if (status == 0)
        status = php_addresses_find(file, describes_binary ? given : found, identity,
                                    &runtime->addresses, error);
    if (status == 0)
        status = use_offsets_file(&choice, overrides, &passed_over, error);
    if (status == 0 && given)
        status = use_given(&choice, given, found, search, error);
    else if (status == 0)
        status = use_what_is_found(&choice, found, search, error);
    binfile_close(given);
    binfile_close(found);
    if (passed_over.text[0] && status < 0) {
        error_prefix(error, "%s", passed_over.text);
    } else if (passed_over.text[0]) {
        char *source = runtime->layout_source;
        runtime->layout_source = xasprintf("%s (%s)", source, passed_over.text);
        free(source);
    }
    return status < 0 ? -ENOTSUP : 0;
}
