/* A whole layout from DWARF: what the scan found, and the rest from the nearest table. */
#include "php/layout_scan.h"

#define HEADERS_HINT "make a layout with `phpperf offsets --headers`, and pass it with --offsets"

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
    if (!php_build_matches(&table.build, &layout->build))
        table.module_api = ABSENT; /* each version has its own */
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
        if (scan->known[i] || table.values[i] == ABSENT)
            continue;
        layout->values[i] = table.values[i];
        php_build_name(&table.build, layout->borrowed_from);
    }
}

int php_layout_from_dwarf(struct Dwarf *dwarf, const struct php_build *build, const char *origin,
                          struct php_layout *layout, struct error *error)
{
    struct layout_scan scan;
    struct error cause;

    layout_scan(dwarf, &scan);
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
