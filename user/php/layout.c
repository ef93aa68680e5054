/* The fields of a layout, the rules that they obey, and the walker's copy of them. */
#include "php/layout_schema.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "binfile/binfile.h"

#define MAX_STRUCT_SIZE 0xffff
#define HIGHEST_FLAG 0x80000000U

#define REQUIRED true
#define OPTIONAL false
#define FIELD(field, need, ...) {.name = #field, .is_required = (need), __VA_ARGS__},
#define OFFSET(field, need, struct_tag, ...)                                                       \
    FIELD(field, need, .most = MAX_STRUCT_SIZE, .tag = struct_tag, .path = __VA_ARGS__)
#define SIZE(field, need, struct_tag)                                                              \
    FIELD(field, need, .least = 1, .most = MAX_STRUCT_SIZE, .tag = (struct_tag))
#define NUMBER(field, need, largest, ...) FIELD(field, need, .most = largest, .macro = __VA_ARGS__)
#define FLAG(field, need, ...)                                                                     \
    FIELD(field, need, .is_flag = true, .least = 1, .most = HIGHEST_FLAG, .macro = __VA_ARGS__)

const struct layout_field layout_fields[LAYOUT_FIELD_COUNT] = {
    PHP_LAYOUT_FIELDS(OFFSET, SIZE, NUMBER, FLAG)};

const char *php_build_name(const struct php_build *build, char name[PHP_BUILD_NAME_SIZE])
{
    snprintf(name, PHP_BUILD_NAME_SIZE, "%u.%u-%s-%s", build->version / 10000,
             build->version / 100 % 100, build->zts ? "zts" : "nts", machine_name(build->machine));
    return name;
}

uint32_t php_version_id(const char *text)
{
    uint32_t id = 0;

    for (int part = 0; part < 3; part++) {
        char *end;

        if (!isdigit((unsigned char)*text))
            return 0;
        unsigned long number = strtoul(text, &end, 10);
        if (number > 99 || (part < 2 && *end != '.'))
            return 0;
        id = id * 100 + number;
        text = end + 1;
    }
    return id;
}

bool php_build_matches(const struct php_build *one, const struct php_build *other)
{
    return one->version / 100 == other->version / 100 && one->zts == other->zts &&
           one->machine == other->machine;
}

int layout_field_index(const char *name)
{
    for (int i = 0; i < LAYOUT_FIELD_COUNT; i++)
        if (strcmp(layout_fields[i].name, name) == 0)
            return i;
    return -1;
}

void layout_clear(struct php_layout *layout)
{
    *layout = (struct php_layout){0};
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        layout->values[i] = ABSENT;
}

void layout_set_note(char *note, size_t size, const char *text)
{
    char *clean = text_clean_copy(text);
    size_t kept = strnlen(clean, size - 1);
    while (!text_is_clean(clean, kept))
        kept--;
    snprintf(note, kept + 1, "%s", clean);
    free(clean);
}

void php_layout_set_origin(struct php_layout *layout, const char *origin)
{
    layout_set_note(layout->origin, sizeof(layout->origin), origin);
}

const char *layout_key(size_t index, char key[LAYOUT_KEY_SIZE])
{
    snprintf(key, LAYOUT_KEY_SIZE, "%s", layout_fields[index].name);
    key[strcspn(key, "_")] = '.';
    return key;
}

static int check_field(size_t index, uint32_t value, struct error *error)
{
    const struct layout_field *field = &layout_fields[index];
    char key[LAYOUT_KEY_SIZE];

    if (value == ABSENT && !field->is_required)
        return 0;
    if (value == ABSENT)
        return FAIL(error, EINVAL, "%s is missing", layout_key(index, key));
    if (value < field->least || value > field->most)
        return FAIL(error, EINVAL, "%s is %u, but must be from %u to %u", layout_key(index, key),
                    value, field->least, field->most);
    if (field->is_flag && (value & (value - 1)))
        return FAIL(error, EINVAL, "%s is %u, but must be a single bit", layout_key(index, key),
                    value);
    return 0;
}

/* Readers copy some structs whole, and then index the copy. */
static int check_fits(const struct php_layout *layout, size_t member, struct error *error)
{
    const struct layout_field *field = &layout_fields[member];
    uint32_t offset = layout->values[member];
    char key[LAYOUT_KEY_SIZE], size_key[LAYOUT_KEY_SIZE];

    for (size_t i = 0; field->width && offset != ABSENT && i < LAYOUT_FIELD_COUNT; i++) {
        const struct layout_field *size = &layout_fields[i];
        if (size->tag && !size->path && strcmp(size->tag, field->tag) == 0 &&
            offset + field->width > layout->values[i])
            return FAIL(error, EINVAL, "%s is %u, which does not fit in a %s of %u",
                        layout_key(member, key), offset, layout_key(i, size_key),
                        layout->values[i]);
    }
    return 0;
}

int layout_check(const struct php_layout *layout, struct error *error)
{
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        if (check_field(i, layout->values[i], error) < 0)
            return -EINVAL;
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        if (check_fits(layout, i, error) < 0)
            return -EINVAL;
    if (layout->string_type & ~layout->string_type_mask)
        return FAIL(error, EINVAL, "string.type has bits outside string.type_mask");
    return 0;
}

#define COPY(field, ...) zend->field = layout->field;
#define COPY_FLAG(field, ...) zend->field = layout->field == ABSENT ? 0 : layout->field;

void php_layout_to_zend(const struct php_layout *layout, struct zend_layout *zend)
{
    PHP_WALKER_FIELDS(COPY, COPY, COPY, COPY_FLAG)

    /* The walker tests one field of each of these groups. */
    if (zend->fcgi_bucket_next == ABSENT || zend->fcgi_bucket_var == ABSENT ||
        zend->fcgi_bucket_var_len == ABSENT || zend->fcgi_bucket_val == ABSENT ||
        zend->fcgi_request_uri_slot == ABSENT)
        zend->fcgi_hash_table = ABSENT;
    if (zend->apache_context_request == ABSENT || zend->apache_request_line == ABSENT)
        zend->apache_context_request = zend->apache_request_line = ABSENT;
    if (zend->opcode_frameless_first == ABSENT || zend->opcode_frameless_last == ABSENT)
        zend->opcode_frameless_first = zend->opcode_frameless_last = ABSENT;
}

#define INITIALIZE(field) .field = layout->field,

struct value_layout php_layout_of_values(const struct php_layout *layout)
{
    return (struct value_layout){PHP_VALUE_FIELDS(INITIALIZE)};
}

#define IS_THERE(field) &&layout->field != ABSENT
#define IGNORE(field)
#define INITIALIZE_FLAG(field) .field = layout->field == ABSENT ? 0 : layout->field,

struct variable_layout php_layout_of_variables(const struct php_layout *layout)
{
    struct variable_layout variables = {
        VARIABLE_LAYOUT_FIELDS(INITIALIZE, INITIALIZE, INITIALIZE_FLAG)};
    bool sees_secrets = layout->build.version < 80000 ||
                        (layout->func_attributes != ABSENT && layout->attribute_lcname != ABSENT &&
                         layout->attribute_offset != ABSENT);
    variables.is_usable = sees_secrets VARIABLE_LAYOUT_FIELDS(IS_THERE, IGNORE, IGNORE);
    variables.lists_by_offset = layout->build.version >= 80100;
    variables.map_ptr_bias = php_map_ptr_bias(&layout->build);
    variables.map_ptr_is_indirect = php_map_ptr_is_indirect(&layout->build);
    if (layout->class_statics_ptr != ABSENT)
        variables.class_statics = layout->class_statics_ptr;
    return variables;
}
