/* A layout as JSON: the files of offsets/, of `phpperf offsets` and of --offsets. */
#include "php/layout_schema.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "binfile/binfile.h"

#define FORMAT_NAME "phpperf-offsets"
#define FORMAT_VERSION 1
#define MAX_FILE_KIB 256
#define UTF8_BOM "\xef\xbb\xbf"

static int read_format(const json_t *root, struct error *error)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    const json_t *version = json_object_get(root, "version");

    if (!format || strcmp(format, FORMAT_NAME) != 0)
        return FAIL(error, EINVAL, "not an offsets file: \"format\" must be \"" FORMAT_NAME "\"");
    if (json_integer_value(version) > FORMAT_VERSION)
        return FAIL(error, EINVAL, "format version %lld is of a newer phpperf; this one reads %d",
                    (long long)json_integer_value(version), FORMAT_VERSION);
    if (json_integer_value(version) != FORMAT_VERSION)
        return FAIL(error, EINVAL, "\"version\" must be %d, with no quotes or point",
                    FORMAT_VERSION);
    return 0;
}

static int read_build(const json_t *root, struct php_build *build, struct error *error)
{
    const char *php = json_string_value(json_object_get(root, "php"));
    const char *arch = json_string_value(json_object_get(root, "arch"));
    const json_t *zts = json_object_get(root, "zts");

    build->version = php ? php_version_id(php) : 0;
    build->machine = arch && !strcmp(arch, machine_name(EM_AARCH64)) ? EM_AARCH64 : EM_X86_64;
    build->zts = json_is_true(zts);
    if (build->version < PHP_OLDEST_VERSION)
        return FAIL(error, EINVAL, "\"php\" must be a version from 7.0.0 on, such as \"8.2.32\"");
    if (!arch || strcmp(arch, machine_name(build->machine)) != 0)
        return FAIL(error, EINVAL, "\"arch\" must be \"x86_64\" or \"aarch64\"");
    if (!json_is_boolean(zts))
        return FAIL(error, EINVAL, "\"zts\" must be true or false");
    return 0;
}

static int read_note(const json_t *root, const char *key, char *note, size_t size,
                     struct error *error)
{
    const json_t *value = json_object_get(root, key);

    if (json_is_string(value))
        layout_set_note(note, size, json_string_value(value));
    else if (value && !json_is_null(value))
        return FAIL(error, EINVAL, "\"%s\" must be a string", key);
    return 0;
}

static int read_field(const json_t *fields, size_t index, struct php_layout *layout,
                      struct error *error)
{
    char key[LAYOUT_KEY_SIZE];
    const char *name = layout_fields[index].name;
    size_t group_size = strcspn(name, "_");
    const json_t *group = json_object_getn(fields, name, group_size);
    const json_t *value = json_object_get(group, name + group_size + 1);
    json_int_t number = json_integer_value(value);

    if (group && !json_is_object(group))
        return FAIL(error, EINVAL, "\"%.*s\" must be an object", (int)group_size, name);
    if (!value || json_is_null(value))
        return 0;
    if (!json_is_integer(value) || number < 0 || number >= ABSENT)
        return FAIL(error, EINVAL, "%s must be a whole number from %u to %u",
                    layout_key(index, key), layout_fields[index].least, layout_fields[index].most);
    layout->values[index] = number;
    return 0;
}

/* Such a field is a newer release's, or a slip of the pen that would silently cost a feature. */
static void warn_of_unknown_field(json_t *fields, const char *path)
{
    const char *group_name, *member_name;
    json_t *group, *value;

    json_object_foreach (fields, group_name, group) {
        json_object_foreach (group, member_name, value) {
            char name[LAYOUT_KEY_SIZE];

            snprintf(name, sizeof(name), "%s_%s", group_name, member_name);
            if (layout_field_index(name) >= 0)
                continue;
            log_warning("%s has fields that this phpperf does not know and ignores, such as %s.%s",
                        path, group_name, member_name);
            return;
        }
    }
}

static int read_layout(const json_t *root, struct php_layout *layout, struct error *error)
{
    const json_t *fields = json_object_get(root, "fields");
    int status = read_format(root, error);

    layout_clear(layout);
    if (status == 0)
        status = read_build(root, &layout->build, error);
    if (status == 0)
        status = read_note(root, "origin", layout->origin, sizeof(layout->origin), error);
    if (status == 0)
        status = read_note(root, "borrowed_from", layout->borrowed_from,
                           sizeof(layout->borrowed_from), error);
    if (status == 0 && !json_is_object(fields))
        status = FAIL(error, EINVAL, "\"fields\" must be an object");
    for (size_t i = 0; status == 0 && i < LAYOUT_FIELD_COUNT; i++)
        status = read_field(fields, i, layout, error);
    return status < 0 ? status : layout_check(layout, error);
}

/* `path` is for warnings; with NULL there are none. */
static int parse(const char *json, size_t size, const char *path, struct php_layout *layout,
                 struct error *error)
{
    struct php_layout parsed;
    json_error_t syntax;

    if (size >= strlen(UTF8_BOM) && memcmp(json, UTF8_BOM, strlen(UTF8_BOM)) == 0) {
        json += strlen(UTF8_BOM);
        size -= strlen(UTF8_BOM);
    }
    if (size == 0)
        return FAIL(error, EINVAL, "it is empty");
    if (memchr(json, '\0', size))
        return FAIL(error, EINVAL, "it is binary or UTF-16, and must be JSON in UTF-8");
    json_t *root = json_loadb(json, size, JSON_REJECT_DUPLICATES, &syntax);
    if (!root)
        return FAIL(error, EINVAL, "bad JSON at line %d, column %d: %s", syntax.line, syntax.column,
                    syntax.text);
    int status = read_layout(root, &parsed, error);
    if (status == 0)
        *layout = parsed;
    if (status == 0 && path)
        warn_of_unknown_field(json_object_get(root, "fields"), path);
    json_decref(root);
    return status;
}

int php_layout_parse(const char *json, size_t size, struct php_layout *layout, struct error *error)
{
    return parse(json, size, NULL, layout, error);
}

int php_layout_read_file(const char *path, struct php_layout *layout, struct error *error)
{
    struct buffer json = {0};
    struct error cause;
    int status = buffer_read_file(&json, path, (size_t)MAX_FILE_KIB * 1024);

    if (status == -EFBIG)
        error_set(&cause, "it is over the limit of %d KiB", MAX_FILE_KIB);
    else if (status < 0)
        error_set(&cause, "%s", strerror(-status));
    else
        status = parse(buffer_text(&json), json.size, path, layout, &cause);
    buffer_free(&json);
    if (status < 0)
        error_set(error, "cannot use the offsets file %s: %s; `phpperf offsets` makes one", path,
                  cause.text);
    return status;
}

static void write_member(struct buffer *json, const char *before, const char *key,
                         const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);

    if (!text)
        out_of_memory();
    buffer_printf(json, "%s\"%s\": %s", before, key, text);
    free(text);
}

static json_t *group_fields(const struct php_layout *layout)
{
    json_t *groups = json_object();

    for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
        const char *name = layout_fields[i].name;
        size_t group_size = strcspn(name, "_");

        if (layout->values[i] == ABSENT)
            continue;
        if (!json_object_getn(groups, name, group_size))
            json_object_setn_new(groups, name, group_size, json_object());
        if (json_object_set_new(json_object_getn(groups, name, group_size), name + group_size + 1,
                                json_integer(layout->values[i])) < 0)
            out_of_memory();
    }
    return groups;
}

/* One group a line keeps a file short, and a diff of two versions readable. */
void php_layout_to_json(const struct php_layout *layout, struct buffer *json)
{
    const struct php_build *build = &layout->build;
    json_auto_t *groups = group_fields(layout), *origin = json_string(layout->origin);
    json_auto_t *table = json_string(layout->borrowed_from);
    json_t *group;
    const char *name, *separator = "\n    ";

    buffer_printf(json, "{\n  \"format\": \"" FORMAT_NAME "\", \"version\": %d,\n", FORMAT_VERSION);
    buffer_printf(json, "  \"php\": \"%u.%u.%u\", \"zts\": %s, \"arch\": \"%s\"",
                  build->version / 10000, build->version / 100 % 100, build->version % 100,
                  build->zts ? "true" : "false", machine_name(build->machine));
    write_member(json, ",\n  ", "origin", origin);
    if (layout->borrowed_from[0])
        write_member(json, ",\n  ", "borrowed_from", table);
    buffer_append_text(json, ",\n  \"fields\": {");
    json_object_foreach (groups, name, group) {
        write_member(json, separator, name, group);
        separator = ",\n    ";
    }
    buffer_append_text(json, "\n  }\n}\n");
}
