/* A layout from DWARF, which is untrusted: what it holds, and the rest from the nearest table. */
#include "php/layout_schema.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <search.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

/* Time, not a count of entries: crafted DWARF can make one step as long as its whole section. */
#define MAX_CPU_NS (2 * NS_PER_S)
#define CHECK_INTERVAL_NS (10 * NS_PER_MS) /* reading the CPU clock is a system call */
#define MAX_DEPTH 32
#define HEADERS_HINT "make a layout with `phpperf offsets --headers`, and pass it with --offsets"

/* Between them, these sources see every struct. Reading the hundreds of others would be slow. */
static const char *const key_sources[] = {
    "zend_execute.c", "zend_attributes.c", "zend_gc.c",         "SAPI.c",
    "fastcgi.c",      "fpm_scoreboard.c",  "ZendAccelerator.c", "sapi_apache2.c",
    "main.c",         "pdo_dbh.c",         "zend_closures.c",   "zend_fibers.c",
    "spl_dllist.c",   "spl_fixedarray.c",  "spl_heap.c",        "spl_observer.c",
};

struct layout_scan {
    struct php_layout layout; /* its version and `zts` are found only in offsets/probe.c */
    /* The DWARF has this field's struct or macro. If it is ABSENT even so, this PHP lacks it. */
    bool known[LAYOUT_FIELD_COUNT];
    bool gave_up; /* on reaching a limit */
    int64_t cpu_deadline, next_check;
    void *visited; /* a tsearch() tree of units, by address */
};

/* Every loop over entries goes through here, so that all of them end. */
static bool may_go_on(struct layout_scan *scan)
{
    int64_t now = clock_now_ns();

    if (now >= scan->next_check) {
        scan->next_check = now + CHECK_INTERVAL_NS;
        scan->gave_up = clock_thread_cpu_ns() > scan->cpu_deadline;
    }
    return !scan->gave_up;
}

#define FOR_EACH_CHILD(scan, child, parent)                                                        \
    for (int more_ = dwarf_child(parent, child); more_ == 0 && may_go_on(scan);                    \
         more_ = dwarf_siblingof(child, child))

static bool follow(Dwarf_Die *die, unsigned attribute_name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr(die, attribute_name, &attribute), target) != NULL;
}

static bool read_number(Dwarf_Die *die, unsigned attribute_name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(die, attribute_name, &attribute), number) == 0;
}

static bool is_aggregate(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_union_type;
}

/* The struct or union that a member is, or is an array of. */
static bool aggregate_of(Dwarf_Die *member, Dwarf_Die *type)
{
    if (!follow(member, DW_AT_type, type) || dwarf_peel_type(type, type) != 0)
        return false;
    if (dwarf_tag(type) == DW_TAG_array_type &&
        (!follow(type, DW_AT_type, type) || dwarf_peel_type(type, type) != 0))
        return false;
    return is_aggregate(type);
}

/* ABSENT if `type` has no such member. Looks inside unnamed structs and unions too. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static uint32_t offset_of(struct layout_scan *scan, Dwarf_Die *type, const char *path, int depth)
{
    size_t size = strcspn(path, ".");
    Dwarf_Die member, inner;

    if (depth > MAX_DEPTH)
        return ABSENT;
    FOR_EACH_CHILD (scan, &member, type) {
        const char *name = dwarf_diename(&member);
        Dwarf_Word offset = 0; /* a union's members have none */
        uint32_t rest = 0;

        if (dwarf_tag(&member) != DW_TAG_member || dwarf_hasattr(&member, DW_AT_bit_size) ||
            (name && (strncmp(name, path, size) != 0 || name[size])))
            continue;
        if (dwarf_hasattr(&member, DW_AT_data_member_location) &&
            !read_number(&member, DW_AT_data_member_location, &offset))
            continue;
        if (!name || path[size])
            rest = aggregate_of(&member, &inner)
                       ? offset_of(scan, &inner, name ? path + size + 1 : path, depth + 1)
                       : ABSENT;
        if (rest != ABSENT && offset < ABSENT - rest)
            return offset + rest;
    }
    return ABSENT;
}

static void read_aggregate(struct layout_scan *scan, Dwarf_Die *type)
{
    const char *tag = dwarf_diename(type);
    Dwarf_Word size;

    /* A bare declaration has no size. */
    if (!tag || !read_number(type, DW_AT_byte_size, &size))
        return;
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
        const struct layout_field *field = &layout_fields[i];

        if (scan->known[i] || !field->tag || strcmp(field->tag, tag) != 0)
            continue;
        scan->known[i] = true;
        scan->layout.values[i] =
            field->path ? offset_of(scan, type, field->path, 0) : MIN(size, ABSENT);
    }
}

static void read_macro(struct layout_scan *scan, Dwarf_Die *constant)
{
    const char *name = dwarf_diename(constant);
    Dwarf_Word value;

    if (!name || !text_starts_with(name, PROBE_PREFIX) ||
        !read_number(constant, DW_AT_const_value, &value) || value > ABSENT)
        return;
    name += strlen(PROBE_PREFIX);
    int index = layout_field_index(name);
    if (index >= 0) {
        scan->known[index] = true;
        scan->layout.values[index] = value;
    } else if (strcmp(name, "version") == 0) {
        scan->layout.build.version = value;
    } else if (strcmp(name, "zts") == 0) {
        scan->layout.build.zts = value != 0;
    }
}

static void read_enumeration(struct layout_scan *scan, Dwarf_Die *enumeration)
{
    const char *name = dwarf_diename(enumeration);
    Dwarf_Die enumerator;

    if (name && text_starts_with(name, PROBE_PREFIX))
        FOR_EACH_CHILD (scan, &enumerator, enumeration)
            read_macro(scan, &enumerator);
}

static int compare_addresses(const void *one, const void *other)
{
    return ORDER((uintptr_t)one, (uintptr_t)other);
}

static bool is_first_visit(struct layout_scan *scan, const Dwarf_Die *unit)
{
    if (tfind(unit->addr, &scan->visited, compare_addresses))
        return false;
    if (!tsearch(unit->addr, &scan->visited, compare_addresses))
        out_of_memory();
    return true;
}

/* A supplement may serve an NTS and a ZTS build, so only what this build imports is read. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void read_unit(struct layout_scan *scan, Dwarf_Die *unit, int depth)
{
    Dwarf_Die entry, imported;

    if (depth > MAX_DEPTH || !is_first_visit(scan, unit))
        return;
    FOR_EACH_CHILD (scan, &entry, unit) {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_imported_unit && follow(&entry, DW_AT_import, &imported))
            read_unit(scan, &imported, depth + 1);
        else if (is_aggregate(&entry))
            read_aggregate(scan, &entry);
        else if (tag == DW_TAG_enumeration_type)
            read_enumeration(scan, &entry);
        else if (tag == DW_TAG_variable)
            read_macro(scan, &entry);
    }
}

static bool is_key_source(Dwarf_Die *unit)
{
    const char *path = dwarf_diename(unit);

    for (size_t i = 0; path && i < COUNT_OF(key_sources); i++)
        if (strcmp(basename(path), key_sources[i]) == 0)
            return true;
    return false;
}

static void read_units(struct layout_scan *scan, Dwarf *dwarf, bool only_key_sources)
{
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit;

    while (may_go_on(scan) && dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0)
        if (unit.addr && (!only_key_sources || is_key_source(&unit)))
            read_unit(scan, &unit, 0);
}

static bool lacks_required_struct(const struct layout_scan *scan)
{
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        if (!scan->known[i] && layout_fields[i].tag && layout_fields[i].is_required)
            return true;
    return false;
}

static void keep(void *unit)
{
    (void)unit;
}

static size_t count_agreements(const struct layout_scan *scan, const struct php_layout *table)
{
    size_t agreements = 0;

    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        agreements += scan->known[i] && scan->layout.values[i] == table->values[i];
    return agreements;
}

/* A debug file names no version. Of versions that its offsets fit as well, take the newest. */
static void guess_version(struct layout_scan *scan)
{
    struct php_build *build = &scan->layout.build;
    struct php_layout table;
    size_t best = 0;

    for (size_t i = 0; php_layout_table_at(i, &table); i++) {
        size_t agreements = count_agreements(scan, &table);

        if (table.build.machine == build->machine && table.build.zts == build->zts &&
            agreements >= best) {
            best = agreements;
            build->version = table.build.version / 100 * 100;
        }
    }
}

static void borrow(struct layout_scan *scan)
{
    struct php_layout *layout = &scan->layout, table;

    if (!php_layout_nearest_table(&layout->build, &table))
        return;
    bool is_own_table = php_build_matches(&table.build, &layout->build);
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
        if (scan->known[i] || table.values[i] == ABSENT ||
            (layout_fields[i].is_per_version && !is_own_table))
            continue;
        layout->values[i] = table.values[i];
        php_build_name(&table.build, layout->borrowed_from);
    }
}

int php_layout_from_dwarf(struct Dwarf *dwarf, const struct php_build *build, const char *origin,
                          struct php_layout *layout, struct error *error)
{
    struct layout_scan scan = {.cpu_deadline = clock_thread_cpu_ns() + MAX_CPU_NS};
    struct error cause;

    layout_clear(&scan.layout);
    read_units(&scan, dwarf, true);
    if (lacks_required_struct(&scan))
        read_units(&scan, dwarf, false);
    tdestroy(scan.visited, keep);
    if (scan.gave_up)
        return FAIL(error, ENOTSUP,
                    "its DWARF is corrupt or too large to read in time; " HEADERS_HINT);
    if (!scan.known[FIELD_INDEX_eg_current_execute_data] || !scan.known[FIELD_INDEX_frame_func])
        return FAIL(error, ENODATA, "its DWARF does not describe the Zend engine");

    if (scan.layout.build.version == 0)
        scan.layout.build = *build;
    scan.layout.build.machine = build->machine;
    if (scan.layout.build.version == 0)
        guess_version(&scan);
    borrow(&scan);
    if (!scan.known[FIELD_INDEX_acc_closure] && !scan.layout.borrowed_from[0])
        return FAIL(error, ENOTSUP, "no table can give the macros that DWARF lacks; " HEADERS_HINT);
    if (layout_check(&scan.layout, &cause) < 0)
        return FAIL(error, ENOTSUP, "its DWARF gives no usable layout: %s", cause.text);
    php_layout_set_origin(&scan.layout, origin);
    *layout = scan.layout;
    return 0;
}
