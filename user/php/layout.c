/* The fields of a layout, the rules that they obey, and the walker's copy of them. */
#include "php/layout_schema.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define MAX_STRUCT_SIZE 0xffff
#define HIGHEST_FLAG 0x80000000U

#define FIELD(field, kind, need, ...)                                                              \
    {#field, offsetof(struct php_layout, field), kind, FIELD_##need, __VA_ARGS__},
#define OFFSET(field, need, tag, path)                                                             \
    FIELD(field, FIELD_OFFSET, need, 0, MAX_STRUCT_SIZE, tag, path)
#define SIZE(field, need, tag) FIELD(field, FIELD_SIZE, need, 1, MAX_STRUCT_SIZE, tag)
#define NUMBER(field, need, most) FIELD(field, FIELD_NUMBER, need, 0, most)
#define FLAG(field, need) FIELD(field, FIELD_FLAG, need, 1, HIGHEST_FLAG)

const struct layout_field layout_fields[LAYOUT_FIELD_COUNT] = {
    PHP_LAYOUT_FIELDS(OFFSET, SIZE, NUMBER, FLAG)};

/* Readers copy these structs whole, and then index the copy. */
#define WITHIN(member, width, whole)                                                               \
    {                                                                                              \
        FIELD_INDEX_##member, width, FIELD_INDEX_##whole                                           \
    }
static const struct {
    size_t member, width, whole;
} containments[] = {
    WITHIN(frame_opline, 8, frame_size),
    WITHIN(frame_func, 8, frame_size),
    WITHIN(frame_this, 8, frame_size),
    WITHIN(frame_call_info, 4, frame_size),
    WITHIN(frame_prev, 8, frame_size),
    WITHIN(frame_return_value, 8, frame_size),
    WITHIN(frame_num_args, 4, frame_size),
    WITHIN(op_lineno, 4, op_size),
    WITHIN(op_opcode, 1, op_size),
    WITHIN(op_extended_value, 4, op_size),
    WITHIN(bucket_val, 8, bucket_size),
    WITHIN(bucket_key, 8, bucket_size),
    WITHIN(zval_value, 8, zval_size),
    WITHIN(zval_type, 1, zval_size),
    WITHIN(worker_used, 4, worker_size),
    WITHIN(worker_pid, 4, worker_size),
    WITHIN(worker_accepted, 16, worker_size),
};

static const struct {
    uint16_t machine;
    const char *name;
} architectures[] = {{EM_X86_64, "x86_64"}, {EM_AARCH64, "aarch64"}};

const char *layout_arch_name(uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].machine == machine)
            return architectures[i].name;
    return NULL;
}

uint16_t layout_arch_machine(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (strcmp(architectures[i].name, name) == 0)
            return architectures[i].machine;
    return EM_NONE;
}

const char *php_build_name(const struct php_build *build, char name[PHP_BUILD_NAME_SIZE])
{
    const char *arch = layout_arch_name(build->machine);

    snprintf(name, PHP_BUILD_NAME_SIZE, "%u.%u-%s-%s", build->version / 10000,
             build->version / 100 % 100, build->zts ? "zts" : "nts", arch ? arch : "unknown");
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

uint32_t layout_get(const struct php_layout *layout, size_t index)
{
    return *(const uint32_t *)((const char *)layout + layout_fields[index].place);
}

void layout_set(struct php_layout *layout, size_t index, uint32_t value)
{
    *(uint32_t *)((char *)layout + layout_fields[index].place) = value;
}

void layout_clear(struct php_layout *layout)
{
    memset(layout, 0, sizeof(*layout));
    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
        layout_set(layout, i, ABSENT);
}

void layout_set_note(char *note, size_t size, const char *text)
{
    struct buffer clean = {0};

    text_append_clean(&clean, text, strlen(text));
    size_t kept = MIN(clean.size, size - 1);
    while (!text_is_clean(buffer_text(&clean), kept))
        kept--;
    snprintf(note, kept + 1, "%s", buffer_text(&clean));
    buffer_free(&clean);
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

    if (value == ABSENT && field->need == FIELD_OPTIONAL)
        return 0;
    if (value == ABSENT)
        return FAIL(error, EINVAL, "%s is missing", layout_key(index, key));
    if (value < field->least || value > field->most)
        return FAIL(error, EINVAL, "%s is %u, but must be from %u to %u", layout_key(index, key),
                    value, field->least, field->most);
    if (field->kind == FIELD_FLAG && (value & (value - 1)))
        return FAIL(error, EINVAL, "%s is %u, but must be a single bit", layout_key(index, key),
                    value);
    return 0;
}

int layout_check(const struct php_layout *layout, struct error *error)
{
    char key[LAYOUT_KEY_SIZE], whole_key[LAYOUT_KEY_SIZE];

    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
        int status = check_field(i, layout_get(layout, i), error);
        if (status < 0)
            return status;
    }
    for (size_t i = 0; i < COUNT_OF(containments); i++) {
        uint32_t offset = layout_get(layout, containments[i].member);
        uint32_t size = layout_get(layout, containments[i].whole);

        if (offset != ABSENT && offset + containments[i].width > size)
            return FAIL(error, EINVAL, "%s is %u, which does not fit in a %s of %u",
                        layout_key(containments[i].member, key), offset,
                        layout_key(containments[i].whole, whole_key), size);
    }
    if (layout->string_type & ~layout->string_type_mask)
        return FAIL(error, EINVAL, "string.type has bits outside string.type_mask");
    return 0;
}

#define COPY(field, ...) zend->field = layout->field;
#define COPY_FLAG(field, ...) zend->field = layout->field == ABSENT ? 0 : layout->field;
#define MEMBER_COUNT(...) +1 // NOLINT(bugprone-macro-parentheses): a term of a sum

_Static_assert(sizeof(struct zend_layout) / sizeof(uint32_t) ==
                   0 PHP_WALKER_FIELDS(MEMBER_COUNT, MEMBER_COUNT, MEMBER_COUNT, MEMBER_COUNT),
               "each member of struct zend_layout needs a line in PHP_WALKER_FIELDS");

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
