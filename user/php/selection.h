/* Makes a runtime of a binary. Its layout is from --offsets, --debuginfo, DWARF or a table. */
#pragma once

#include "binfile/debugfile.h"
#include "php/runtime.h"

/* What the user gave. */
struct layout_overrides {
    struct php_finder_options options;
    struct php_layout offsets[MAX_OFFSETS_FILES];
};

int layout_overrides_load(struct layout_overrides *overrides,
                          const struct php_finder_options *options, struct error *error);

/*
 * Fills in the addresses, the layout and its source, and clears root_id if the search's root gave
 * nothing. `file` is named by its path in that root. Returns -ENOTSUP with the reason and the fix.
 */
int php_select_layout(struct binfile *file, const struct php_identity *identity,
                      const struct layout_overrides *overrides, const struct debug_search *search,
                      struct php_runtime *runtime, struct error *error);
/* Takes over the descriptor of `file`. Returns -ENOEXEC if it is not PHP, or as above. */
int php_runtime_examine(struct php_runtime *runtime, struct binfile *file,
                        const struct layout_overrides *overrides, struct debug_search search,
                        struct error *error);
void php_runtime_free(struct php_runtime *runtime);

#define PHP_LAYOUT_FIX                                                                             \
    "install its debug symbols or pass --debuginfo PATH; or, where its headers are installed, "    \
    "run `phpperf offsets --headers -o php.json` and pass --offsets php.json"
