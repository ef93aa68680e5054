/* What some DWARF says of a layout, before anything is borrowed. */
#pragma once

#include "php/layout_schema.h"

struct layout_scan {
    /* Its version and `zts` are set only by offsets/probe.c. */
    struct php_layout layout;
    /* The DWARF has this field's struct or macro. If it is ABSENT even so, this PHP lacks it. */
    bool known[LAYOUT_FIELD_COUNT];
    bool gave_up; /* on reaching a limit */
};

void layout_scan(struct Dwarf *dwarf, struct layout_scan *scan);
