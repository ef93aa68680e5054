/* The runtimes met so far. Each binary is examined once. */
#pragma once

#include "binfile/debugfile.h"
#include "php/runtime.h"
#include "php/sites.h"

struct php_catalog;

int php_catalog_new(const struct php_finder_options *options, struct php_catalog **catalog,
                    struct error *error);
void php_catalog_free(struct php_catalog *catalog);
size_t php_catalog_count(const struct php_catalog *catalog);
void php_catalog_keep_only(struct php_catalog *catalog, const struct php_runtime *const *wanted,
                           size_t count);

/*
 * Takes over `file`. `scope` stands for the place that the search looks in, and is 0 for our own.
 * Returns -ENOEXEC if it is not PHP, -ENOTSUP if it has no usable layout.
 */
int php_catalog_examine(struct php_catalog *catalog, struct binfile *file,
                        struct debug_search search, uint64_t scope,
                        const struct php_runtime **runtime, struct error *error);
/* False once the runtime's file has been overwritten in place. */
bool php_catalog_is_current(const struct php_runtime *runtime);
/* `library` as it is in a host that holds some of its globals: a runtime of its own. */
int php_catalog_in_host(struct php_catalog *catalog, const struct php_runtime *library,
                        const uint64_t globals[GLOBAL_COUNT], const struct php_runtime **runtime,
                        struct error *error);
