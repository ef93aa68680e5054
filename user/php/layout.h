/* Where one build of PHP keeps things: from DWARF, from an embedded table or from a file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "bpf/variables/abi.h"

struct Dwarf;

struct php_build {
    uint32_t version; /* PHP_VERSION_ID: 80232 for 8.2.32; 0 if unknown */
    uint16_t machine; /* EM_X86_64 or EM_AARCH64 */
    bool zts;
};

#define PHP_OLDEST_VERSION 70000
#define PHP_BUILD_NAME_SIZE 32

#define LAYOUT_INDEX(field, ...) FIELD_INDEX_##field,
enum {
    PHP_LAYOUT_FIELDS(LAYOUT_INDEX, LAYOUT_INDEX, LAYOUT_INDEX, LAYOUT_INDEX) LAYOUT_FIELD_COUNT
};

/* A plain value, free to copy. An OPTIONAL field of any kind, flags too, may be ABSENT. */
struct php_layout {
    struct php_build build;
    char origin[256]; /* clean text: what it was made from */
    /* The table that gave what the DWARF lacked; "" if none was needed. */
    char borrowed_from[PHP_BUILD_NAME_SIZE];
    union {
        struct {
            PHP_LAYOUT_FIELDS(LAYOUT_MEMBER, LAYOUT_MEMBER, LAYOUT_MEMBER, LAYOUT_MEMBER)
        };
        uint32_t values[LAYOUT_FIELD_COUNT];
    };
};

/* Writes "8.2-nts-x86_64" and returns `name`. */
const char *php_build_name(const struct php_build *build, char name[PHP_BUILD_NAME_SIZE]);
/* "8.2.32" and "8.6.0RC1" give 80232 and 80600; anything else gives 0. */
uint32_t php_version_id(const char *text);
/* Whether both are of one minor version, threading and architecture. */
bool php_build_matches(const struct php_build *one, const struct php_build *other);

/*
 * Makes a whole, checked layout from DWARF 4 or 5, following dwz imports (call dwarf_setalt()
 * first); a dwz supplement alone works too. Macros and private structs that the DWARF lacks come
 * from the nearest table. If build->version is 0, it is that of the table most alike.
 * Returns -ENODATA if there are no Zend types, -ENOTSUP if a required field is missing or absurd.
 */
int php_layout_from_dwarf(struct Dwarf *dwarf, const struct php_build *build, const char *origin,
                          struct php_layout *layout, struct error *error);
/* Runs $CC on installed headers or a configured source tree. The compiler writes to stderr. */
int php_layout_from_headers(const char *folder, struct php_layout *layout, struct error *error);
void php_layout_set_origin(struct php_layout *layout, const char *origin);

/*
 * The embedded table of this build, or of the closest minor version with the same threading and
 * architecture. Both ignore the versions listed in PHPPERF_SKIP_TABLES, as "8.1,8.2", or "all".
 */
bool php_layout_table(const struct php_build *build, struct php_layout *layout);
bool php_layout_nearest_table(const struct php_build *build, struct php_layout *layout);
/* Each embedded table in turn, from index 0; false past the last. */
bool php_layout_table_at(size_t index, struct php_layout *layout);

/* The JSON of docs/layouts.md. Reading checks every value; errors of a file name its path. */
int php_layout_parse(const char *json, size_t size, struct php_layout *layout, struct error *error);
int php_layout_read_file(const char *path, struct php_layout *layout, struct error *error);
void php_layout_to_json(const struct php_layout *layout, struct buffer *json);

void php_layout_to_zend(const struct php_layout *layout, struct zend_layout *zend);
struct value_layout php_layout_of_values(const struct php_layout *layout);
struct variable_layout php_layout_of_variables(const struct php_layout *layout);

/* Zend/zend_map_ptr.h. An odd map_ptr is an offset from CG(map_ptr_base), too high by this. */
static inline uint32_t php_map_ptr_bias(const struct php_build *build)
{
    return build->version < 80000;
}

/* Whether an even one points to the pointer, rather than being it. */
static inline bool php_map_ptr_is_indirect(const struct php_build *build)
{
    return build->version >= 70400 && build->version < 80200;
}
