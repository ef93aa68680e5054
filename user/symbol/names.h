/* The strings and functions that the walker has defined, by id. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "bpf/abi.h"
#include "symbol/symbols.h"

struct names;

struct names *names_new(void);
void names_free(struct names *names);

/* Takes a string_record or a function_record. */
void names_define(struct names *names, const void *record, size_t size);

/* Once this is true, make the walker forget its names and then call names_retire(). */
bool names_are_many(const struct names *names);
/* Drops the names from before the last call. Those since then last until the next. */
void names_retire(struct names *names);
/* The walker's ids wrap round in the end, so a cache of them must notice when this changes. */
uint32_t names_retirements(const struct names *names);

/* The target's raw bytes, with a NUL after them; NULL for an unknown id. `size` may be NULL. */
const char *names_string(const struct names *names, uint32_t id, size_t *size);
/* The function's id in the store, or 0 for an unknown id. */
uint32_t names_function(struct names *names, struct symbols *symbols, uint32_t id);
/* Its name without its class, or NULL. */
const char *names_bare_function(const struct names *names, uint32_t id);
/* Case is ignored. `name` is like "fetch" or "App\Db::run". */
bool names_function_is(const struct names *names, uint32_t id, const char *name);
bool names_class_is(const struct names *names, uint32_t id, const char *name);
bool names_is_destructor(const struct names *names, uint32_t id);
/* The string that names the file of file-level code; ID_NONE for any other function. */
uint32_t names_file_of_top_level(const struct names *names, uint32_t id);
