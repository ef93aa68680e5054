/* Chooses a binary's layout: --offsets, --debuginfo, DWARF that can be found, or a table. */
#pragma once

#include "binfile/debugfile.h"
#include "php/identity.h"
#include "php/sites.h"

/* What the user gave. Each may be NULL. */
struct layout_overrides {
    const char *offsets_path;
    const struct php_layout *offsets;
    const char *debuginfo_path;
};

struct php_selection {
    struct php_sites sites;
    struct php_layout layout;
    char *source;          /* the caller frees it */
    bool uses_other_files; /* than the binary and those that the user gave */
};

/* `file` is named by its path in the search's root. Returns -ENOTSUP with the reason and the fix.
 */
int php_select_layout(struct binfile *file, const struct php_identity *identity,
                      const struct layout_overrides *overrides, const struct debug_search *search,
                      struct php_selection *selection, struct error *error);

#define PHP_LAYOUT_FIX                                                                             \
    "install its debug symbols or pass --debuginfo PATH; or, where its headers are installed, "    \
    "run "                                                                                         \
    "`phpperf offsets --headers -o php.json` and pass --offsets php.json"
