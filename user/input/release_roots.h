/* Which paths are one file of an application, in its several releases. */
#pragma once

#include <stdbool.h>

#include "base/intern.h"

struct release_roots;

/* The tables hold paths, and must outlive the result. It says on stderr what it has joined. */
struct release_roots *release_roots_new(const struct intern_table *earlier,
                                        const struct intern_table *later, const char *const *stated,
                                        size_t stated_count);
void release_roots_free(struct release_roots *roots);
bool release_roots_join_any(const struct release_roots *roots);
/* The path that stands for this one, or NULL. */
const char *release_roots_path(struct release_roots *roots, const char *path);
