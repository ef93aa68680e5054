/* Finds a layout's structs and the probe's enumerators in DWARF, which is untrusted. */
#include "php/layout_scan.h"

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

/* Between them, these sources see every struct. Reading the hundreds of others would be slow. */
static const char *const key_sources[] = {
    "zend_execute.c", "zend_attributes.c", "zend_gc.c",         "SAPI.c",
    "fastcgi.c",      "fpm_scoreboard.c",  "ZendAccelerator.c", "sapi_apache2.c",
};

struct scanner {
    struct layout_scan *scan;
    int64_t cpu_deadline, next_check;
    void *visited; /* a tsearch() tree of units, by address */
};

/* Every loop over entries goes through here, so that all of them end. */
static bool may_go_on(struct scanner *scanner)
{
    int64_t now = clock_now_ns();

    if (now >= scanner->next_check) {
        scanner->next_check = now + CHECK_INTERVAL_NS;
        scanner->scan->gave_up = clock_thread_cpu_ns() > scanner->cpu_deadline;
    }
    return !scanner->scan->gave_up;
}

#define FOR_EACH_CHILD(scanner, child, parent)                                                     \
    for (int more_ = dwarf_child(parent, child); more_ == 0 && may_go_on(scanner);                 \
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
static uint32_t offset_of(struct scanner *scanner, Dwarf_Die *type, const char *path, int depth)
{
    size_t size = strcspn(path, ".");
    Dwarf_Die member, inner;

    if (depth > MAX_DEPTH)
        return ABSENT;
    FOR_EACH_CHILD (scanner, &member, type) {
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
                       ? offset_of(scanner, &inner, name ? path + size + 1 : path, depth + 1)
                       : ABSENT;
        if (rest != ABSENT && offset < ABSENT - rest)
            return offset + rest;
    }
    return ABSENT;
}

static void read_aggregate(struct scanner *scanner, Dwarf_Die *type)
{
    struct layout_scan *scan = scanner->scan;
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
            field->path ? offset_of(scanner, type, field->path, 0) : MIN(size, ABSENT);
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

static void read_enumeration(struct scanner *scanner, Dwarf_Die *enumeration)
{
    const char *name = dwarf_diename(enumeration);
    Dwarf_Die enumerator;

    if (name && text_starts_with(name, PROBE_PREFIX))
        FOR_EACH_CHILD (scanner, &enumerator, enumeration)
            read_macro(scanner->scan, &enumerator);
}

static int compare_addresses(const void *one, const void *other)
{
    return ORDER((uintptr_t)one, (uintptr_t)other);
}

static bool is_first_visit(struct scanner *scanner, const Dwarf_Die *unit)
{
    if (tfind(unit->addr, &scanner->visited, compare_addresses))
        return false;
    if (!tsearch(unit->addr, &scanner->visited, compare_addresses))
        out_of_memory();
    return true;
}

/* A supplement may serve an NTS and a ZTS build, so only what this build imports is read. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void read_unit(struct scanner *scanner, Dwarf_Die *unit, int depth)
{
    Dwarf_Die entry, imported;

    if (depth > MAX_DEPTH || !is_first_visit(scanner, unit))
        return;
    FOR_EACH_CHILD (scanner, &entry, unit) {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_imported_unit && follow(&entry, DW_AT_import, &imported))
            read_unit(scanner, &imported, depth + 1);
        else if (is_aggregate(&entry))
            read_aggregate(scanner, &entry);
        else if (tag == DW_TAG_enumeration_type)
            read_enumeration(scanner, &entry);
        else if (tag == DW_TAG_variable)
            read_macro(scanner->scan, &entry);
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

static void read_units(struct scanner *scanner, Dwarf *dwarf, bool only_key_sources)
{
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit;

    while (may_go_on(scanner) &&
           dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0)
        if (unit.addr && (!only_key_sources || is_key_source(&unit)))
            read_unit(scanner, &unit, 0);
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

void layout_scan(struct Dwarf *dwarf, struct layout_scan *scan)
{
    struct scanner scanner = {.scan = scan, .cpu_deadline = clock_thread_cpu_ns() + MAX_CPU_NS};

    memset(scan, 0, sizeof(*scan));
    layout_clear(&scan->layout);
    read_units(&scanner, dwarf, true);
    if (lacks_required_struct(scan))
        read_units(&scanner, dwarf, false);
    tdestroy(scanner.visited, keep);
}
