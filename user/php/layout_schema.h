/* The list of fields as data, for the files that implement layout.h. */
#pragma once

#include "php/layout.h"

#define LAYOUT_KEY_SIZE 64
#define PROBE_PREFIX "phpperf_"

struct layout_field {
    const char *name;
    bool is_required, is_flag;
    uint32_t least, most;
    const char *tag, *path; /* of a member, or with no path of a struct's size */
    uint32_t width;         /* what is read at this offset from a copy of the whole struct */
    const char *macro;      /* the expression of a number or flag */
    uint32_t since;         /* the first PHP_VERSION_ID that has it */
    const char *if_defined; /* headers that lack this macro do not tell */
    bool is_per_version;    /* never borrowed from another minor version's table */
};

extern const struct layout_field layout_fields[LAYOUT_FIELD_COUNT];

/* -1 if no field has this name. */
int layout_field_index(const char *name);
/* Writes a field's name as JSON has it, "eg.vm_stack", and returns `key`. */
const char *layout_key(size_t index, char key[LAYOUT_KEY_SIZE]);
/* Every field ABSENT, and all else zero. */
void layout_clear(struct php_layout *layout);
/* Returns -EINVAL if a required field is missing, or values are out of range or disagree. */
int layout_check(const struct php_layout *layout, struct error *error);

/* Copies `text` into the origin or a like member, made clean and cut to whole characters. */
void layout_set_note(char *note, size_t size, const char *text);
