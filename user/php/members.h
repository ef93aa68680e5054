/* The names of a function's variables and of a class's properties, read from outside. */
#pragma once

#include "base/array.h"
#include "php/layout.h"

/* A live process, or a copy of its memory. `read` returns 0 or a negative errno. */
struct php_memory {
    const struct php_layout *layout;
    int (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
};

struct php_member {
    char *name; /* clean text, with no '$' */
    /* Of its zval: the offset in a frame or an object, or for a static property the address. */
    uint64_t place;
};

typedef ARRAY(struct php_member) php_member_list;

/* These append what they can read. `func` must be a function in PHP. */
void php_list_variables(const struct php_memory *memory, uint64_t func, php_member_list *list);
void php_list_properties(const struct php_memory *memory, uint64_t class, php_member_list *list);
/* Those that the class itself declares, once the request has used any. */
void php_list_statics(const struct php_memory *memory, uint64_t compiler_globals, uint64_t class,
                      php_member_list *list);
void php_members_free(php_member_list *list);

/* What the ZEND_MAP_PTR at this address stands for in this request; 0 if nothing yet. */
uint64_t php_map_ptr(const struct php_memory *memory, uint64_t compiler_globals, uint64_t address);
