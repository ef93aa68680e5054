/* The list of fields as data, for the files that implement layout.h. */
#pragma once

#include "php/layout.h"

#define LAYOUT_KEY_SIZE 64

enum field_kind {
    FIELD_OFFSET,
    FIELD_SIZE,
    FIELD_NUMBER,
    FIELD_FLAG
};

enum field_need {
    FIELD_OPTIONAL,
    FIELD_REQUIRED
};

struct layout_field {
    const char *name;
    size_t place; /* in struct php_layout */
    enum field_kind kind;
    enum field_need need;
    uint32_t least, most;
    const char *tag, *path; /* NULL for a macro */
};

#define LAYOUT_FIELD_INDEX(field, ...) FIELD_INDEX_##field,
enum {
    PHP_LAYOUT_FIELDS(LAYOUT_FIELD_INDEX, LAYOUT_FIELD_INDEX, LAYOUT_FIELD_INDEX,
                      LAYOUT_FIELD_INDEX)
    LAYOUT_FIELD_COUNT
};

extern const struct layout_field layout_fields[LAYOUT_FIELD_COUNT];

/* -1 if no field has this name. */
int layout_field_index(const char *name);
/* Writes a field's name as JSON has it, "eg.vm_stack", and returns `key`. */
const char *layout_key(size_t index, char key[LAYOUT_KEY_SIZE]);
uint32_t layout_get(const struct php_layout *layout, size_t index);
void layout_set(struct php_layout *layout, size_t index, uint32_t value);
/* Every field ABSENT, and all else zero. */
void layout_clear(struct php_layout *layout);
/* Returns -EINVAL if a required field is missing, or values are out of range or disagree. */
int layout_check(const struct php_layout *layout, struct error *error);

/* NULL, and EM_NONE, for an architecture that we do not support. */
const char *layout_arch_name(uint16_t machine);
uint16_t layout_arch_machine(const char *name);

/* Copies `text` into the origin or a like member, made clean and cut to whole characters. */
void layout_set_note(char *note, size_t size, const char *text);
